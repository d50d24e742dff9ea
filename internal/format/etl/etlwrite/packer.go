package etlwrite

import (
	"io"

	"github.com/etw/etw/internal/format/etl"
)

// RoomyBufferSize is a buffer size that any record fits.
const RoomyBufferSize = 128 << 10

// A Packer writes a file from records that are already in time order.
type Packer struct {
	*File
	buffer []byte
	last   int64
}

// NewPacker needs a header whose buffers are large enough for every record.
func NewPacker(out io.WriterAt, header etl.LogHeader) (*Packer, error) {
	file, err := Create(out, header)
	return &Packer{File: file, buffer: make([]byte, etl.BufferHeaderSize, header.BufferSize), last: header.StartStamp}, err
}

// Add pads the record.
func (p *Packer) Add(record []byte, stamp int64) error {
	if len(p.buffer)+len(record) > p.Header.BufferSize {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.buffer, p.last = append(append(p.buffer, record...), zeros[:etl.Align(len(record))-len(record)]...), stamp
	return nil
}

func (p *Packer) flush() error {
	if len(p.buffer) == etl.BufferHeaderSize {
		return nil
	}
	err := p.Append(p.Pack(p.buffer, 0, p.last))
	p.buffer = p.buffer[:etl.BufferHeaderSize]
	return err
}

// Finish writes the last buffer and completes the header.
func (p *Packer) Finish() error {
	if err := p.flush(); err != nil {
		return err
	}
	p.Header.EndTime = TimeOf(&p.Header, p.last)
	return p.WriteHeader()
}

package etlwrite

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/wintype"
)

// RoomyBufferSize is a buffer size that any record fits.
const RoomyBufferSize = 128 << 10

// A Packer writes a file from records that are in time order.
type Packer struct {
	*File
	UnplacedLane int // one that no processor has

	open map[int]*openBuffer // by lane
	last int64
}

type openBuffer struct {
	data []byte
	last int64
}

// maxOpen bounds memory, whatever number of processors a trace claims.
const maxOpen = 512

// NewPacker writes the first buffer.
func NewPacker(out io.WriterAt, header etl.LogHeader) (*Packer, error) {
	file, err := Create(out, header)
	return &Packer{File: file, open: map[int]*openBuffer{}, last: header.StartStamp}, err
}

// Add pads the record. Its lane is its processor, or etl.NoProcessor.
func (p *Packer) Add(record []byte, lane int, stamp int64) error {
	if etl.BufferHeaderSize+len(record) > p.Header.BufferSize {
		return fmt.Errorf("a record of %d bytes is larger than its file's buffers", len(record))
	}
	b := p.open[lane]
	if b == nil {
		if len(p.open) == maxOpen {
			if err := p.flushAll(); err != nil {
				return err
			}
		}
		b = &openBuffer{data: make([]byte, etl.BufferHeaderSize)}
		p.open[lane] = b
	}
	if len(b.data)+len(record) > p.Header.BufferSize {
		if err := p.flush(lane); err != nil {
			return err
		}
	}
	b.data = append(append(b.data, record...), zeros[:etl.Align(len(record))-len(record)]...)
	b.last, p.last = stamp, max(p.last, stamp)
	return nil
}

func (p *Packer) flush(lane int) error {
	b := p.open[lane]
	data := b.data
	if b.data = b.data[:etl.BufferHeaderSize]; lane == etl.NoProcessor {
		return p.Append(p.PackUnplaced(data, p.UnplacedLane, b.last))
	}
	return p.Append(p.Pack(data, lane, b.last))
}

func (p *Packer) flushAll() error {
	for _, lane := range slices.Sorted(maps.Keys(p.open)) {
		if err := p.flush(lane); err != nil {
			return err
		}
	}
	clear(p.open)
	return nil
}

// Finish writes the last buffers and completes the header.
func (p *Packer) Finish() error {
	if err := p.flushAll(); err != nil {
		return err
	}
	timeline, _ := p.Header.Timeline() // the caller gave the clock a rate
	p.Header.EndTime = max(p.Header.StartTime, wintype.ToFileTime(time.Unix(0, timeline.UnixNano(p.last)).Add(99)))
	return p.WriteHeader()
}

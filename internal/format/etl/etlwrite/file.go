package etlwrite

import (
	"io"
	"slices"

	"github.com/etw/etw/internal/format/etl"
)

// A File lays buffers out as Windows does.
type File struct {
	Header etl.LogHeader // stored by WriteHeader
	End    int64         // the offset after the last buffer

	out        io.WriterAt
	sequence   int64
	compressor compressor
	packed     []byte
}

// Create writes the first buffer.
func Create(out io.WriterAt, header etl.LogHeader) (*File, error) {
	first := HeaderBuffer(&header)
	h := etl.ParseBufferHeader(first)
	h.Size = header.BufferSize
	if header.Mode&etl.ModeCompressed != 0 {
		h.Size = (h.Filled + 511) &^ 511
	}
	first = pad(first, h.Size)
	h.Put(first)
	_, err := out.WriteAt(first, 0)
	return Resume(out, header, int64(h.Size)), err
}

// Resume goes on with a file that has the header's buffers and ends at end.
func Resume(out io.WriterAt, header etl.LogHeader, end int64) *File {
	return &File{Header: header, End: end, out: out, sequence: int64(header.BuffersWritten)}
}

func pad(buffer []byte, size int) []byte {
	filled := len(buffer)
	buffer = slices.Grow(buffer, size-filled)[:size]
	for i := range buffer[filled:] {
		buffer[filled+i] = 0xff
	}
	return buffer
}

// Pack gives the stored form of a buffer: room for its header, then records up
// to stamp. It may use the buffer's capacity, and is valid until the next call.
func (f *File) Pack(buffer []byte, lane int, stamp int64) []byte {
	h := etl.BufferHeader{Filled: len(buffer), Stamp: stamp, Sequence: f.sequence, Lane: lane}
	if f.Header.Mode&etl.ModeCompressed != 0 {
		f.packed = f.compressor.compress(append(f.packed[:0], buffer[:etl.BufferHeaderSize]...), buffer[etl.BufferHeaderSize:])
		if len(f.packed) < f.Header.BufferSize && len(buffer)/etl.MaxExpansion <= len(f.packed) {
			buffer, h.Flags = f.packed, etl.BufferCompressed
		}
	}
	if !h.Compressed() {
		buffer = pad(buffer, f.Header.BufferSize)
	}
	h.Size = len(buffer)
	h.Put(buffer)
	return buffer
}

// PackUnplaced is Pack for records whose processor is not known.
func (f *File) PackUnplaced(buffer []byte, lane int, stamp int64) []byte {
	packed := f.Pack(buffer, lane, stamp)
	h := etl.ParseBufferHeader(packed)
	h.Unplaced = true
	h.Put(packed)
	return packed
}

// Append adds a packed buffer. If that fails, a part of it may lie beyond End.
func (f *File) Append(packed []byte) error {
	if err := f.Overwrite(packed, f.End); err != nil {
		return err
	}
	f.End += int64(len(packed))
	f.Header.BuffersWritten++
	return nil
}

// Overwrite replaces a buffer of the same size.
func (f *File) Overwrite(packed []byte, offset int64) error {
	if _, err := f.out.WriteAt(packed, offset); err != nil {
		return err
	}
	f.sequence++
	f.Header.Lanes = max(f.Header.Lanes, etl.ParseBufferHeader(packed).Lane+1)
	return nil
}

// Retract forgets the last buffer, which starts at offset.
func (f *File) Retract(offset int64) {
	f.End = offset
	f.Header.BuffersWritten--
	f.sequence--
}

// WriteHeader stores Header again. Its names must not have changed.
func (f *File) WriteHeader() error {
	_, err := f.out.WriteAt(f.Header.Record(), etl.BufferHeaderSize)
	return err
}

// An Image is a file in memory.
type Image struct{ Bytes []byte }

// WriteAt implements io.WriterAt, for offsets up to the end.
func (m *Image) WriteAt(data []byte, offset int64) (int, error) {
	m.Bytes = append(m.Bytes, data[copy(m.Bytes[offset:], data):]...)
	return len(data), nil
}

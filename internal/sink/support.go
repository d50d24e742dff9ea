package sink

import (
	"errors"

	"github.com/etw/etw/internal/session"
)

func (f *File) support(from, to int64) []*session.Buffer {
	v := f.current
	buffers := f.Support.Buffers(max(from, v.supported, v.Header.StartStamp), to, f.Header.BufferSize)
	if len(buffers) > 0 {
		v.supported = buffers[len(buffers)-1].Last
	}
	return buffers
}

// beginVolume gives a new file of a series what the earlier ones had been told.
func (f *File) beginVolume(stamp int64) error {
	v := f.current
	for _, b := range f.support(stamp, stamp) {
		if err := v.add(v.pack(b), b.Batch); err != nil {
			return err
		}
	}
	v.leastSize = 2 * v.End
	return nil
}

// beginLap repeats the support before a circular file overwrites its last copy.
func (f *File) beginLap() error {
	v := f.current
	if v.oldest != 0 {
		return nil
	}
	buffers := f.support(v.completeFrom, v.latest)
	if 2*len(buffers) > len(v.slots) {
		f.Warn(errors.New("schemas and symbols would fill over half of the circular file, so it lacks some; raise --max-size"))
		buffers = buffers[:len(v.slots)/2]
	}
	for _, b := range buffers {
		if err := f.overwrite(b); err != nil {
			return err
		}
	}
	return nil
}

// resupply follows a failed write, which may have taken support with it.
func (f *File) resupply() error {
	if f.current == nil {
		return nil
	}
	for _, b := range f.support(f.noted, f.noted) {
		if err := f.write(b); err != nil {
			return err
		}
	}
	return nil
}

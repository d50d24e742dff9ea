package sink

import (
	"errors"

	"github.com/etw/etw/internal/format/etl/etlwrite"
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
func (f *File) beginVolume(first *session.Buffer) error {
	v, err := createVolume(f.series, etlwrite.StartingAt(f.Header, first.Since))
	if err != nil {
		return err
	}
	f.current = v
	if err = v.useProcessors(first.Processors); err == nil {
		err = v.addAll(f.support(first.Since, max(first.First, f.overlap)))
	}
	v.leastSize = 2 * v.End
	return err
}

// endVolume allows for the lanes of processors, which make files overlap in time: what
// this file's last records need may be in buffers that will go to the next.
func (f *File) endVolume() error {
	v := f.current
	if v.processors == 0 {
		return nil
	}
	f.overlap = v.latest
	return v.addAll(f.Support.Begun(max(f.since, v.supported+1), v.latest, f.Header.BufferSize))
}

func (v *volume) addAll(buffers []*session.Buffer) error {
	for _, b := range buffers {
		if err := v.add(v.pack(b), b); err != nil {
			return err
		}
	}
	return nil
}

// beginLap repeats the support before a circular file overwrites its last copy.
func (f *File) beginLap() error {
	v := f.current
	if v.oldest != 0 {
		return nil
	}
	from := v.completeFrom
	if v.processors > 0 && len(v.slots) > 0 {
		from, v.supported = min(from, v.slots[0].since), 0 // other lanes go further back
	}
	buffers := f.support(from, v.latest)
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

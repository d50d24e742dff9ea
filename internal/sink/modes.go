package sink

import (
	"errors"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/loss"
	"github.com/etw/etw/internal/session"
)

// MinBuffers is how many buffers a file's maximum size must allow: the header's,
// one of events and one of notes.
const MinBuffers = 3

// write stores a buffer, as the mode says to at the maximum size.
func (f *File) write(b *session.Buffer) error {
	fresh := f.current == nil // and so takes the buffer, as the next would have no more room
	if fresh {
		if err := f.beginVolume(b); err != nil {
			return err
		}
	}
	v, mode := f.current, f.Header.Mode
	if err := v.useProcessors(b.Processors); err != nil {
		return err
	}
	packed := v.pack(b)
	size := v.End + int64(len(packed))
	if mode&(etl.ModeCircular|etl.ModeNewFile) == 0 || mode&etl.ModeNewFile != 0 && v.processors > 0 {
		size += int64(f.Header.BufferSize) // kept for the note of what did not fit, or for endVolume
	}
	switch {
	case f.MaxSize == 0 || fresh || size <= max(f.MaxSize, v.leastSize):
		f.since = b.Since
		return v.add(packed, b)
	case mode&etl.ModeCircular != 0:
		if err := f.beginLap(); err != nil {
			return err
		}
		return f.overwrite(b)
	case mode&etl.ModeNewFile != 0:
		f.rotate()
		return f.write(b)
	}
	f.full = true
	f.Full()
	return errFull
}

func (f *File) overwrite(b *session.Buffer) error {
	oldest, err := f.current.replaceOldest(f.current.pack(b), b)
	f.Ledger.Post(func(t *session.Totals) { t.Overwritten += oldest })
	return err
}

func (f *File) rotate() {
	if err := errors.Join(f.endVolume(), f.current.close(f.Clock())); err != nil {
		f.Warn(err)
	}
	f.current = nil
}

func (f *File) finish() error {
	var err error
	if f.unnoted.Total() > 0 {
		err = f.writeLastNotes()
	}
	v := f.current
	if v == nil {
		return err
	}
	if v.wrapped() {
		err = errors.Join(err, f.beginLap())
		oldest := v.window
		oldest.pass(v.slots[v.oldest])
		from := max(oldest.completeFrom, f.noted)
		err = errors.Join(err, f.overwrite(noteBuffer(oldest.notes(&v.Header, from), from, loss.Counts{})))
	}
	return errors.Join(err, v.close(f.Clock()))
}

// writeLastNotes gives up the last buffers of events, if that is the only way to
// make room on the disk. Failing even that, the header has the count.
func (f *File) writeLastNotes() error {
	for {
		b, v := f.lossNotes(), f.current
		var err error
		if f.full {
			err = v.add(v.pack(b), b)
		} else {
			err = f.write(b)
		}
		if v = f.current; err == nil || v == nil {
			return err
		}
		last, ok := v.retract()
		if !ok {
			v.lost += f.unnoted.Total()
			return nil
		}
		f.Ledger.Post(func(t *session.Totals) { t.BuffersWritten -= min(t.BuffersWritten, 1) })
		f.forfeit(last)
	}
}

package sink

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/format/etl/etlread"
	"github.com/etw/etw/internal/format/etl/etlwrite"
	"github.com/etw/etw/internal/loss"
	"github.com/etw/etw/internal/notes"
	"github.com/etw/etw/internal/session"
)

// A volume is one open file.
type volume struct {
	*etlwrite.File
	file *os.File
	lost uint64

	recent            []placed // the last few buffers
	latest, supported int64    // the last stamps of any buffer, and of repeated support
	leastSize         int64    // what it may grow to whatever the maximum, so that support is at most half

	processors int // their lanes come first

	// In circular mode.
	slots  []slot
	oldest int
	window

	// In append mode.
	rebase    int64
	firstLane int
}

type placed struct {
	offset int64
	batch  session.Batch
}

// A slot is what is needed of a buffer when it is overwritten.
type slot struct {
	events   uint64
	since    int64
	last     int64
	reported *loss.Counts // mostly nil
}

func slotOf(b *session.Buffer) slot {
	s := slot{events: b.Events, since: b.Since, last: b.Last}
	if b.Reported.Total() > 0 {
		s.reported = new(b.Reported)
	}
	return s
}

// A window follows how far back a ring of buffers is complete.
type window struct {
	completeFrom int64
	overwritten  uint64
	reported     loss.Counts // by notes that have been overwritten
}

func (w *window) pass(oldest slot) {
	w.completeFrom, w.overwritten = max(w.completeFrom, oldest.last+1), w.overwritten+oldest.events
	if oldest.reported != nil {
		w.reported.Add(*oldest.reported)
	}
}

// notes says what the ring no longer does.
func (w *window) notes(h *etl.LogHeader, stamp int64) []byte {
	return notes.AppendLost(notes.CompleteSince(h, stamp, w.overwritten), stamp, w.reported)
}

func createVolume(series *Series, header etl.LogHeader) (*volume, error) {
	file, err := series.Create()
	if err != nil {
		return nil, err
	}
	v, err := startVolume(file, header)
	if err != nil {
		series.Abandon(file)
	}
	return v, err
}

func startVolume(file *os.File, header etl.LogHeader) (*volume, error) {
	header.File = filepath.Base(file.Name()) // a whole path would give away the account's name
	out, err := etlwrite.Create(file, header)
	return &volume{File: out, file: file}, err
}

// resumeVolume goes on with a file that we wrote, or starts one.
func resumeVolume(series *Series, header etl.LogHeader, maxSize int64) (v *volume, err error) {
	file, err := series.Reopen()
	if err != nil {
		return nil, err
	}
	if info, statErr := file.Stat(); statErr == nil && info.Size() > 0 {
		v, err = continueVolume(file, info.Size(), maxSize, header)
	} else {
		v, err = startVolume(file, header)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot append to %s: %w", file.Name(), err)
	}
	return v, nil
}

func continueVolume(file *os.File, size, maxSize int64, now etl.LogHeader) (*volume, error) {
	old, err := etlread.Open(file, size)
	if err != nil {
		return nil, err
	}
	h, extent := old.Header, old.Extent
	switch {
	case h.Frequency != now.Frequency || h.Clock != now.Clock || h.PointerSize != now.PointerSize || !h.IsOurRecording():
		return nil, errors.New("etw did not write it")
	case h.Mode&etl.ModeCircular != 0:
		return nil, errors.New("it is circular")
	case extent.Damaged:
		return nil, errors.New("it is damaged; etw merge makes a sound copy of what is readable")
	case maxSize > 0 && extent.End+(MinBuffers-1)*int64(h.BufferSize) > maxSize:
		return nil, errors.New("it has reached the maximum size")
	case h.BufferSize != now.BufferSize:
		return nil, fmt.Errorf("its buffer size is %d, and the session's must be the same", h.BufferSize)
	}
	h.Mode = h.Mode&^(etl.ModeSequential|etl.ModeNewFile) | now.Mode&^etl.ModeSharedLanes
	h.BuffersWritten, h.Lanes, h.EndTime = extent.Buffers, max(h.Lanes, extent.Lanes), 0
	v := &volume{File: etlwrite.Resume(file, h, extent.End), file: file, lost: uint64(h.EventsLost)}
	v.rebase = h.StartStamp + 100*int64(now.StartTime-h.StartTime) - now.StartStamp
	if now.StartStamp+v.rebase < extent.LastStamp {
		v.firstLane = h.Lanes // the wall clock has gone back
	}
	return v, errors.Join(file.Truncate(extent.End), v.WriteHeader())
}

func (v *volume) pack(b *session.Buffer) []byte {
	return pack(v.File, b, max(v.firstLane, v.processors))
}

// pack numbers the lanes that are not processors from firstLane.
func pack(file *etlwrite.File, b *session.Buffer, firstLane int) []byte {
	if b.Placed {
		return file.Pack(b.Data, b.Lane, b.Last)
	}
	return file.PackUnplaced(b.Data, firstLane+b.Lane, b.Last)
}

// useProcessors tells the header at once, as the session may never close the file.
func (v *volume) useProcessors(count int) error {
	if count <= v.processors {
		return nil
	}
	v.processors, v.Header.Mode, v.Header.Lanes = count, v.Header.Mode&^etl.ModeSharedLanes, max(v.Header.Lanes, count)
	return v.WriteHeader()
}

func (v *volume) add(packed []byte, b *session.Buffer) error {
	const maxRecent = 8
	offset := v.End
	if err := v.Append(packed); err != nil {
		return err
	}
	v.lost, v.latest = v.lost+b.Reported.Total(), max(v.latest, b.Last)
	if v.Header.Mode&etl.ModeCircular != 0 {
		v.slots = append(v.slots, slotOf(b))
	}
	if len(v.recent) == maxRecent {
		v.recent = append(v.recent[:0], v.recent[1:]...)
	}
	v.recent = append(v.recent, placed{offset, b.Batch})
	return nil
}

// retract gives up the last buffer, leaving its space to be written over.
func (v *volume) retract() (session.Batch, bool) {
	if len(v.recent) == 0 || v.wrapped() {
		return session.Batch{}, false
	}
	last := v.recent[len(v.recent)-1]
	v.recent = v.recent[:len(v.recent)-1]
	v.Retract(last.offset)
	v.lost -= last.batch.Reported.Total()
	return last.batch, true
}

func (v *volume) wrapped() bool { return v.completeFrom != 0 }

// replaceOldest returns how many events it overwrote.
func (v *volume) replaceOldest(packed []byte, b *session.Buffer) (uint64, error) {
	if err := v.Overwrite(packed, int64(1+v.oldest)*int64(len(packed))); err != nil {
		return 0, err
	}
	oldest := v.slots[v.oldest]
	v.pass(oldest)
	v.lost, v.latest = v.lost+b.Reported.Total(), max(v.latest, b.Last)
	v.slots[v.oldest], v.oldest = slotOf(b), (v.oldest+1)%len(v.slots)
	return oldest.events, nil
}

func (v *volume) close(now int64) error {
	v.Header.EndTime, v.Header.EventsLost = etlwrite.TimeOf(&v.Header, now+v.rebase), etlwrite.Saturated(v.lost)
	var err error
	if info, statErr := v.file.Stat(); statErr == nil && info.Size() > v.End {
		err = v.file.Truncate(v.End) // what a failed write left
	}
	return errors.Join(err, v.WriteHeader(), v.file.Close())
}

// Package trace merges files and live sessions into one run of events in time
// order. Package consumer is its public face.
package trace

import (
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/format/etl/etlread"
	"github.com/etw/etw/internal/minheap"
	"github.com/etw/etw/internal/notes"
)

// A Source opens one file or session. An archive can give several inputs.
type Source func() ([]*Input, error)

// An Input is one open trace.
type Input struct {
	Name   string
	Header *etl.LogHeader
	Live   bool
	// Noted is the loss that the notes read so far tell of, by cause.
	Noted map[string]uint64

	timeline *etl.Timeline
	entries  entries
	closer   io.Closer
	entry    etlread.Entry
	time     int64 // the entry's
	begun    bool
}

type entries interface{ Next(*etlread.Entry) error }

// Lost is the number of events that the input is known to lack.
func (in *Input) Lost() (lost uint64) {
	for _, count := range in.Noted {
		lost += count
	}
	return max(lost, uint64(in.Header.EventsLost))
}

// Damage is a fault in an input that reading goes on after.
type Damage struct {
	Input  string
	Offset int64
	Reason string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s: at offset %d: %s", d.Input, d.Offset, d.Reason)
}

// A Reader is for one goroutine, but any may Close it.
type Reader struct {
	Inputs []*Input

	heap     minheap.Heap[*Input]
	taken    bool // the heap's first entry has been given out
	resolver event.Resolver
	event    event.Event

	closed    atomic.Bool
	closeOnce sync.Once
}

// Open fails if a source does, unless that is for damage and another can be read.
func Open(sources ...Source) (*Reader, error) {
	r := &Reader{}
	var ruined []error
	for _, source := range sources {
		inputs, err := source()
		r.Inputs = append(r.Inputs, inputs...)
		if _, damaged := errors.AsType[*Damage](err); damaged {
			ruined = append(ruined, err)
		} else if err != nil {
			_ = r.Close()
			return nil, err
		}
	}
	for _, damage := range ruined {
		if len(r.Inputs) == 0 {
			return nil, errors.Join(ruined...)
		}
		r.Inputs[0].failAtEnd(damage)
	}
	for i, in := range r.Inputs {
		r.heap.Push(math.MinInt64, int64(i), in)
	}
	return r, nil
}

// Next returns an event that is valid until the next call, a *Damage, or io.EOF.
func (r *Reader) Next() (*event.Event, error) {
	for {
		err := r.advance()
		switch {
		case r.closed.Load(), err == nil && r.heap.Len() == 0:
			return nil, io.EOF
		case err != nil:
			return nil, err
		}
		r.taken = true
		if in := r.heap.Min(); in.entry.Data != nil {
			return r.read(in), nil
		}
	}
}

// advance gives every input that has not ended an entry in the heap.
func (r *Reader) advance() error {
	for r.heap.Len() > 0 && (r.taken || !r.heap.Min().begun) {
		in := r.heap.Min()
		err := in.entries.Next(&in.entry)
		if err != nil && !errors.Is(err, io.EOF) {
			return in.name(err)
		}
		if r.taken, in.begun = false, true; err != nil {
			r.heap.Pop()
			continue
		}
		if in.time = in.timeline.UnixNano(in.entry.Stamp); r.heap.Len() == 1 {
			return nil
		}
		r.heap.RekeyMin(max(in.time, math.MinInt64+1))
	}
	return nil
}

func (in *Input) name(err error) error {
	if damage, ok := errors.AsType[*etlread.Damage](err); ok {
		return &Damage{in.Name, damage.Offset, damage.Reason}
	}
	return err
}

func (r *Reader) read(in *Input) *event.Event {
	e := &r.event
	r.resolver.Read(e, in.entry.Data, in.Header.PointerSize)
	e.Time, e.CPU = in.time, in.entry.Lane
	if in.Header.Mode&etl.ModeSharedLanes != 0 {
		e.CPU = event.Unknown
	}
	if e.Type.Note == notes.EventsLost {
		in.note(e)
	}
	return e
}

func (in *Input) note(e *event.Event) {
	const maxCauses = 64
	if count, cause, ok := e.Loss(); ok {
		if in.Noted == nil {
			in.Noted = map[string]uint64{}
		}
		if _, known := in.Noted[cause]; !known && len(in.Noted) >= maxCauses {
			cause = "other"
		}
		in.Noted[cause] += count
	}
}

// Close makes Next return io.EOF, even if it is waiting.
func (r *Reader) Close() (err error) {
	r.closed.Store(true)
	r.closeOnce.Do(func() {
		for _, in := range r.Inputs {
			if in.closer != nil {
				err = errors.Join(err, in.closer.Close())
			}
		}
	})
	return err
}

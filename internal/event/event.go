// Package event is a record joined to its schema: what every reader of traces sees.
package event

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/notes"
	"github.com/etw/etw/internal/schema/decode"
)

// Unknown stands for a process, thread or processor that the trace does not give.
const Unknown = -1

// A Type is what events of one kind share. It never changes.
type Type struct {
	Provider       string // its GUID, unless Named
	Named          bool
	GUID           etw.GUID
	Name           string
	Descriptor     etw.Descriptor
	SelfDescribing bool
	Note           string         // its name, if it is a session's own event
	Layout         *decode.Layout // nil if there is no schema

	fault error // in the schema, after Layout's fields
	key   string
}

// An Event points into its reader's buffer, and is reused for the next.
type Event struct {
	Type   *Type
	Time   int64 // Unix nanoseconds
	CPU    int
	Record etl.Record

	decoded bool
	values  []decode.Value
	rest    []byte
	err     error
}

// PID returns the process's id, or Unknown.
func (e *Event) PID() int { return e.id(e.Record.PID) }

// TID returns the thread's id, or Unknown.
func (e *Event) TID() int { return e.id(e.Record.TID) }

func (e *Event) id(id uint32) int {
	if !e.Record.HasThread || id == etl.NoID {
		return Unknown
	}
	return int(id)
}

// Related returns the related activity's id, or the zero GUID.
func (e *Event) Related() (id etw.GUID) {
	if len(e.Record.Related) >= len(id) {
		id = etw.GUID(e.Record.Related)
	}
	return id
}

// Frames yields the stack's addresses, innermost first.
func (e *Event) Frames() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		size := int(e.Record.FrameSize)
		for stack := e.Record.Stack; size > 0 && len(stack) >= size; stack = stack[size:] {
			address := uint64(binary.LittleEndian.Uint32(stack))
			if size == 8 {
				address = binary.LittleEndian.Uint64(stack)
			}
			if !yield(address) {
				return
			}
		}
	}
}

var errBadItems = errors.New("its extended data is damaged")

// Decode returns the fields as decode.Layout.Decode does, and the bytes that are
// in none of them. The work is done once.
func (e *Event) Decode() (values []decode.Value, rest []byte, err error) {
	if !e.decoded {
		e.decode()
	}
	return e.values, e.rest, e.err
}

func (e *Event) decode() {
	e.decoded, e.values, e.rest, e.err = true, e.values[:0], e.Record.Payload, nil
	switch {
	case e.Record.BadItems:
		e.err = errBadItems
	case e.Type.Layout != nil:
		if e.values, e.rest, e.err = e.Type.Layout.Decode(e.values, e.rest, int(e.Record.PointerSize)); e.err == nil {
			e.err = e.Type.fault
		}
	}
}

// Field returns the values of the top-level field with that name, or nil.
func (e *Event) Field(name string) []decode.Value {
	values, _, _ := e.Decode()
	for field := range decode.Each(values) {
		if field[0].Field.Name == name {
			return field
		}
	}
	return nil
}

// Loss returns what a session's note of lost events says.
func (e *Event) Loss() (count uint64, cause string, ok bool) {
	if e.Type.Note != notes.EventsLost {
		return 0, "", false
	}
	counted, named := e.Field(notes.Count), e.Field(notes.Cause)
	if counted == nil || named == nil {
		return 0, "", false
	}
	return counted[0].Bits, string(named[0].AppendText(nil)), true
}

// Clone returns a copy that points into nothing else.
func (e *Event) Clone() *Event {
	clone := &Event{Type: e.Type, Time: e.Time, CPU: e.CPU, Record: e.Record}
	r := &clone.Record
	for _, part := range []*[]byte{&r.Related, &r.SID, &r.Stack, &r.Payload} {
		*part = bytes.Clone(*part)
	}
	return clone
}

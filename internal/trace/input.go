package trace

import (
	"errors"
	"fmt"
	"io"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/format/etl/etlread"
	"github.com/etw/etw/internal/notes"
	"github.com/etw/etw/internal/schema"
	"github.com/etw/etw/internal/schema/carried"
	"github.com/etw/etw/internal/schema/catalog"
	"github.com/etw/etw/internal/stacks"
)

// An Input is one open trace.
type Input struct {
	Name     string
	Header   *etl.LogHeader
	Timeline *etl.Timeline
	// Noted is the loss that the notes read so far tell of, by cause.
	Noted map[string]uint64
	// Warnings are about schemas that it carries and that cannot be used.
	Warnings []error

	file    *etlread.File // nil for a live session
	entries entries
	closer  io.Closer
	entry   etlread.Entry
	time    int64 // the entry's
	begun   bool

	catalog  catalog.Catalog
	gatherer *carried.Gatherer // nil once there is nothing more to find
	carried  []*schema.Provider
	others   []*Input // whose schemas have not been borrowed
	tries    int
	resolver event.Resolver
	event    event.Event
}

type entries interface{ Next(*etlread.Entry) error }

// Live reports whether events are still to come.
func (in *Input) Live() bool { return in.file == nil }

// Start is when the trace began, in Unix nanoseconds.
func (in *Input) Start() int64 { return in.Timeline.UnixNano(in.Header.StartStamp) }

// Lost is the number of events that the input is known to lack.
func (in *Input) Lost() (lost uint64) {
	for _, count := range in.Noted {
		lost += count
	}
	return max(lost, uint64(in.Header.EventsLost))
}

func (in *Input) prepare(supplied []*schema.Provider, all []*Input) {
	in.others = all
	for _, p := range supplied {
		in.catalog.Add(p, catalog.Supplied)
	}
	in.resolver.Catalog = &in.catalog
	// Every record of a session of ours stands alone, so its file is read just once.
	if in.file != nil && (!in.Header.IsOurs() || in.Header.Mode&etl.ModeMerged != 0) {
		in.gatherer, in.resolver.Lacking = &carried.Gatherer{}, in.seekSchema
		in.event.Stacks = stacks.NewJoiner(in.newPass, in.Timeline, in.Header.PointerSize)
		if in.Header.IsOurs() {
			in.gatherAll() // they were supplied, and may replace built-in ones
		}
	}
}

// seekSchema first tries the records that have been read or loaded, as a schema is
// mostly written just before its first event. It may also be written last of all.
func (in *Input) seekSchema(found func() bool) {
	const mostTries = 64 // each costs as much as all that has been gathered
	if in.tries++; in.gatherer != nil && in.tries <= mostTries {
		for record := range in.file.Nearby {
			in.gatherer.Add(record)
		}
		if in.gatherer.Publish(&in.catalog); found() {
			return
		}
	}
	// A log that has rolled over has its manifests in its first file.
	for in.gatherAll(); len(in.others) > 0 && !found(); in.others = in.others[1:] {
		if other := in.others[0]; other != in {
			other.gatherAll()
			for _, p := range other.carried {
				in.catalog.Add(p, catalog.Merged)
			}
		}
	}
}

func (in *Input) gatherAll() {
	if in.gatherer == nil {
		return
	}
	in.gatherer = nil
	var all carried.Gatherer
	var entry etlread.Entry
	for file := in.file.Again(); file.Next(&entry) == nil; {
		all.Add(entry.Data)
	}
	in.carried = all.Publish(&in.catalog)
	for _, fault := range all.Faults() {
		in.Warnings = append(in.Warnings, fmt.Errorf("%s: %w", in.Name, fault))
	}
}

// newPass reads the file again. Damage is left for the first reading to report.
func (in *Input) newPass() stacks.Pass {
	again := &Input{Header: in.Header, Timeline: in.Timeline, resolver: event.Resolver{Catalog: &in.catalog}}
	file := in.file.Again()
	return func() *event.Event {
		if file.Next(&again.entry) != nil {
			return nil
		}
		again.time = in.Timeline.UnixNano(again.entry.Stamp)
		return again.read()
	}
}

func (in *Input) read() *event.Event {
	e := &in.event
	if in.gatherer != nil {
		in.gatherer.Add(in.entry.Data)
	}
	in.resolver.Read(e, in.entry.Data, in.Header.PointerSize)
	e.Time, e.Stamp, e.CPU = in.time, in.entry.Stamp, in.entry.Lane
	if in.Header.Mode&etl.ModeSharedLanes != 0 {
		e.CPU = event.Unknown
	}
	if e.Type.Note == notes.EventsLost {
		in.note(e)
	}
	return e
}

// Raw returns the record of the event last read from the input.
func (in *Input) Raw() []byte { return in.entry.Data }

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

func (in *Input) name(err error) error {
	if damage, ok := errors.AsType[*etlread.Damage](err); ok {
		return &Damage{in.Name, damage.Offset, damage.Reason}
	}
	return err
}

// Package analysis answers questions about a trace.
package analysis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/notes"
	"github.com/etw/etw/internal/schema/decode"
)

// A Summary counts what a trace holds. The zero value is ready for Add.
type Summary struct {
	Records     uint64
	Undecoded   uint64 // records with no schema
	First, Last int64  // Unix nanoseconds

	// Of a trace whose oldest events have been overwritten.
	CompleteFrom time.Time
	Overwritten  uint64

	providers map[etw.GUID]*ProviderCount
	lastType  *event.Type
	last      *ProviderCount
	isWindow  bool
}

// A ProviderCount is the records under one GUID.
type ProviderCount struct {
	GUID   etw.GUID `json:"guid"`
	Name   string   `json:"name"`
	Events uint64   `json:"events"`
}

// Add counts an event.
func (s *Summary) Add(e *event.Event) {
	if s.Records++; s.Records == 1 {
		s.First, s.Last, s.providers = e.Time, e.Time, map[etw.GUID]*ProviderCount{}
	}
	s.First, s.Last = min(s.First, e.Time), max(s.Last, e.Time)
	if t := e.Type; t != s.lastType {
		s.lastType, s.last, s.isWindow = t, s.providers[t.GUID], t.Note == notes.Window
		if s.last == nil {
			s.last = &ProviderCount{GUID: t.GUID, Name: t.Provider}
			s.providers[t.GUID] = s.last
		} else if t.Named {
			s.last.Name = t.Provider
		}
	}
	s.last.Events++
	if e.Type.Layout == nil {
		s.Undecoded++
	}
	if s.isWindow {
		s.addWindow(e)
	}
}

func (s *Summary) addWindow(e *event.Event) {
	from, overwritten := e.Field(notes.CompleteFrom), e.Field(notes.Overwritten)
	if from != nil && overwritten != nil && from[0].Kind == decode.FileTime {
		s.CompleteFrom, s.Overwritten = from[0].Time(), s.Overwritten+overwritten[0].Bits
	}
}

// Providers lists them, the busiest first.
func (s *Summary) Providers() []*ProviderCount {
	providers := slices.AppendSeq([]*ProviderCount{}, maps.Values(s.providers))
	slices.SortFunc(providers, func(a, b *ProviderCount) int {
		return cmp.Or(cmp.Compare(b.Events, a.Events), cmp.Compare(a.Name, b.Name))
	})
	return providers
}

// Delivered counts what providers wrote: not the header's records or the session's notes.
func (s *Summary) Delivered() uint64 {
	delivered := s.Records
	for guid, p := range s.providers {
		if p.Name == notes.Provider || etl.KernelClassName(guid) == "EventTrace" {
			delivered -= p.Events
		}
	}
	return delivered + s.Overwritten
}

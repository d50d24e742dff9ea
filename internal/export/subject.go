package export

import (
	"cmp"
	"fmt"

	"github.com/etw/etw/internal/analysis"
	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/event"
)

// A Subject is the trace that a timeline or a profile is of. Those are given every event,
// for the names, weights and starts that the ones in the scope of its facts need.
type Subject struct {
	Reader
	Name  string
	Facts *facts.Source
}

// A Reader tells what the events do not.
type Reader interface {
	Start() int64 // in Unix nanoseconds
	Lost() uint64
	IsSupport(*event.Event) bool
}

type threadID struct{ pid, tid int }

func (s *Subject) processLabel(pid int) string {
	return analysis.Process{PID: pid, Name: s.Facts.Processes.Name(pid)}.Label()
}

func (s *Subject) threadLabel(id threadID) string {
	if id.tid == event.Unknown {
		return s.processLabel(id.pid)
	}
	return fmt.Sprintf("%s: %s (%d)", s.processLabel(id.pid), cmp.Or(s.Facts.ThreadName(id.tid), "thread"), id.tid)
}

// A numbering counts distinct keys from 1.
type numbering[K comparable] map[K]int

func (n numbering[K]) of(key K) (number int, isNew bool) {
	if number = n[key]; number == 0 {
		number, isNew = len(n)+1, true
		n[key] = number
	}
	return number, isNew
}

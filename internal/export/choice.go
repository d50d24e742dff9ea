package export

import (
	"cmp"
	"fmt"
	"math"

	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/stacks"
	"github.com/etw/etw/internal/trace"
)

// A Choice is the part of a trace that a timeline or a profile shows. Those read every
// event all the same, for the names, weights and starts that the chosen ones need.
type Choice struct {
	reader *trace.Reader
	facts  *facts.Source
	filter *trace.Filter // or nil

	chosen   bool         // the event in hand, its time and process aside
	threads  map[int]bool // that have had an event chosen by the filter
	finished bool
}

// Choose takes over the reader's filter, and makes its times the source's scope.
func Choose(r *trace.Reader, source *facts.Source) *Choice {
	c := &Choice{reader: r, facts: source, filter: r.Filter, threads: map[int]bool{}}
	if f := r.Filter; f != nil {
		source.From, source.To = f.From, f.To
		f.From, f.To, r.Filter = math.MinInt64, math.MaxInt64, nil
	}
	return c
}

func (c *Choice) add(e *event.Event) {
	if c.chosen = c.filter == nil || c.filter.Takes(e); c.chosen && c.filter != nil {
		tid, _ := stacks.ThreadOf(e)
		c.threads[tid] = true
	}
	c.facts.Add(e)
}

func (c *Choice) finish() {
	c.finished = true
	c.facts.Finish()
}

// takes goes by the event that completed a thread's fact, or for what the trace left open, by the thread.
func (c *Choice) takes(tid int) bool {
	if c.finished {
		return c.filter == nil || c.threads[tid]
	}
	return c.chosen
}

// Misses describes the parts of the choice that matched nothing.
func (c *Choice) Misses() []error {
	if c.filter == nil {
		return nil
	}
	return c.filter.Misses()
}

func (c *Choice) lost() (lost uint64) {
	for _, in := range c.reader.Inputs {
		lost += in.Lost()
	}
	return lost
}

type threadID struct{ pid, tid int }

func (c *Choice) processLabel(pid int) string {
	if pid == event.Unknown {
		return "(unknown process)"
	}
	return fmt.Sprintf("%s (%d)", cmp.Or(c.facts.Processes.Name(pid), "process"), pid)
}

func (c *Choice) threadLabel(id threadID) string {
	if id.tid == event.Unknown {
		return c.processLabel(id.pid)
	}
	return fmt.Sprintf("%s: %s (%d)", c.processLabel(id.pid), cmp.Or(c.facts.ThreadName(id.tid), "thread"), id.tid)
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

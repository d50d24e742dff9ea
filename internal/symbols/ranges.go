package symbols

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/etw/etw/internal/event"
)

// A span is code that was at an address from some time on.
type span struct {
	start, size uint64
	name        string
	module      uint64
}

type ranges struct {
	seen   map[span]bool // nil once they are sorted
	sorted []timedSpan
}

type timedSpan struct {
	span
	since int64
	told  int64  // the time of its record
	reach uint64 // the highest end of this span and those before it
}

func spanOf(e *event.Event, startField, sizeField, name string) span {
	s := span{name: name}
	s.start, _ = e.Number(startField)
	s.size, _ = e.Number(sizeField)
	s.module, _ = e.Number("ModuleID")
	return s
}

// spanBetween includes the end.
func spanBetween(e *event.Event, name string) span {
	s := spanOf(e, "StartAddress", "EndAddress", name)
	s.size = s.size + 1 - min(s.start, s.size+1)
	return s
}

// add takes code that is only listed or unloaded to have been there all along.
func (r *ranges) add(e *event.Event, s span) {
	since := int64(math.MinInt64)
	if name := e.Type.Name; strings.Contains(name, "Load") && !strings.Contains(name, "Unload") && !strings.Contains(name, "UnLoad") && !strings.Contains(name, "DC") {
		since = e.Time
	} else if r.seen[s] {
		return
	}
	if r.seen == nil {
		r.seen = map[span]bool{}
	}
	r.seen[s], r.sorted = true, append(r.sorted, timedSpan{span: s, since: since, told: e.Time})
}

// find prefers the last code to be put at the address before the time.
func (r *ranges) find(address uint64, at *moment) *timedSpan {
	if r.seen != nil {
		r.sort()
	}
	var best *timedSpan
	const mostOverlaps = 64
	after := sort.Search(len(r.sorted), func(i int) bool { return r.sorted[i].start > address })
	for i := after - 1; i >= max(after-mostOverlaps, 0) && r.sorted[i].reach > address; i-- {
		s := &r.sorted[i]
		if address-s.start < s.size && (at.hasPassed(s.since) && (best == nil || best.since > at.time || s.since > best.since) || best == nil) {
			best = s
		}
	}
	return best
}

func (r *ranges) sort() {
	r.seen = nil
	slices.SortFunc(r.sorted, func(a, b timedSpan) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.name, b.name), cmp.Compare(a.size, b.size))
	})
	var reach uint64
	for i := range r.sorted {
		reach = max(reach, r.sorted[i].start+r.sorted[i].size)
		r.sorted[i].reach = reach
	}
}

// Package symbols names addresses from a trace's own image and method records.
package symbols

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/notes"
)

// A Table takes every event through Add, and after that answers Name. The zero value is ready.
type Table struct {
	spaces  map[int]*space // by process; the kernel's images are under 0
	roles   map[*event.Type]role
	idle    *event.Type // the last that had no role
	strings map[string]string
	text    []byte
}

type space struct {
	images, methods ranges
	modules         map[uint64]string // of .NET, by id
	noted           map[uint64][]timedFrame
}

type timedFrame struct {
	event.Frame
	since int64
}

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
	reach uint64 // the highest end of this span and those before it
}

// A role is what an event tells; it goes by field names, which all versions share.
type role uint8

const (
	none role = iota
	image
	method
	module
	noted
)

func roleOf(t *event.Type) role {
	switch has := t.HasField; {
	case t.Note == notes.Symbol:
		return noted
	case t.SelfDescribing:
	case has("ImageBase") && has("ImageSize") && (has("FileName") || has("ImageName")):
		return image
	case has("MethodStartAddress") && has("MethodSize") && has("MethodName"):
		return method
	case has("ModuleID") && has("ModuleILPath"):
		return module
	}
	return none
}

func (t *Table) spaceOf(pid int) *space {
	s := t.spaces[pid]
	if s == nil {
		s = &space{modules: map[uint64]string{}, noted: map[uint64][]timedFrame{}}
		t.spaces[pid] = s
	}
	return s
}

// Add learns from an event.
func (t *Table) Add(e *event.Event) {
	if t.spaces == nil || len(t.roles) > 1<<14 {
		t.roles = map[*event.Type]role{}
	}
	if t.spaces == nil {
		t.spaces, t.strings = map[int]*space{}, map[string]string{}
	}
	if e.Type == t.idle {
		return
	}
	r, known := t.roles[e.Type]
	if !known {
		r = roleOf(e.Type)
		t.roles[e.Type] = r
	}
	switch r {
	case none:
		t.idle = e.Type
	case image:
		pid, ok := e.Number("ProcessId", "ProcessID")
		if !ok {
			pid = uint64(max(e.PID(), 0))
		}
		t.text = e.AppendText(t.text[:0], "FileName", "ImageName")
		t.spaceOf(int(pid)).images.add(e, "ImageBase", "ImageSize", t.intern(baseName(t.text)))
	case method:
		if t.text = e.AppendText(t.text[:0], "MethodNamespace"); len(t.text) > 0 {
			t.text = append(t.text, '.')
		}
		t.text = e.AppendText(t.text, "MethodName")
		t.spaceOf(e.PID()).methods.add(e, "MethodStartAddress", "MethodSize", t.intern(t.text))
	case module:
		id, _ := e.Number("ModuleID")
		t.text = e.AppendText(t.text[:0], "ModuleILPath")
		t.spaceOf(e.PID()).modules[id] = t.intern(baseName(t.text))
	case noted:
		address, _ := e.Number("address")
		frame := event.Frame{Address: address, Module: t.intern(e.AppendText(nil, "module")), Function: t.intern(e.AppendText(nil, "function"))}
		s := t.spaceOf(e.PID())
		s.noted[address] = append(s.noted[address], timedFrame{frame, e.Time})
	}
}

func baseName(path []byte) []byte { return path[strings.LastIndexAny(string(path), `\/`)+1:] }

func (t *Table) intern(text []byte) string {
	kept, ok := t.strings[string(text)]
	if !ok {
		kept = string(text)
		t.strings[kept] = kept
	}
	return kept
}

// add takes code that is only listed or unloaded to have been there all along.
func (r *ranges) add(e *event.Event, startField, sizeField, name string) {
	s := span{name: name}
	s.start, _ = e.Number(startField)
	s.size, _ = e.Number(sizeField)
	s.module, _ = e.Number("ModuleID")
	since := int64(math.MinInt64)
	if name := e.Type.Name; strings.Contains(name, "Load") && !strings.Contains(name, "Unload") && !strings.Contains(name, "UnLoad") && !strings.Contains(name, "DC") {
		since = e.Time
	} else if r.seen[s] {
		return
	}
	if r.seen == nil {
		r.seen = map[span]bool{}
	}
	r.seen[s], r.sorted = true, append(r.sorted, timedSpan{span: s, since: since})
}

// find prefers the last code to be put at the address before the time.
func (r *ranges) find(address uint64, time int64) *timedSpan {
	if r.seen != nil {
		r.sort()
	}
	var best *timedSpan
	const mostOverlaps = 64
	after := sort.Search(len(r.sorted), func(i int) bool { return r.sorted[i].start > address })
	for i := after - 1; i >= max(after-mostOverlaps, 0) && r.sorted[i].reach > address; i-- {
		s := &r.sorted[i]
		if address-s.start < s.size && (best == nil || s.since <= time && (best.since > time || s.since > best.since)) {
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

// Name appends a frame for each address of a process's stack at a time.
func (t *Table) Name(dst []event.Frame, addresses []uint64, pid int, time int64) []event.Frame {
	own, kernel := cmp.Or(t.spaces[pid], &space{}), cmp.Or(t.spaces[0], &space{})
	for _, address := range addresses {
		frame, noted := event.Frame{Address: address}, own.noted[address]
		if after := sort.Search(len(noted), func(i int) bool { return noted[i].since > time }); after > 0 {
			frame = noted[after-1].Frame
		} else if m := own.methods.find(address, time); m != nil {
			frame.Function, frame.Module = m.name, own.modules[m.module]
		}
		for _, s := range []*space{own, kernel} {
			if frame.Module == "" {
				if i := s.images.find(address, time); i != nil {
					frame.Module = i.name
				}
			}
		}
		dst = append(dst, frame)
	}
	return dst
}

package excerpt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/etw/etw/internal/source/kernel/bpf"
	"github.com/etw/etw/internal/source/kernel/perf"
	"github.com/etw/etw/internal/source/kernel/tracefs"
)

// An Excerpt is one thing to copy, at each of some tracepoints.
type Excerpt struct {
	points []*tracefs.Format
	room   int // that a program needs
	// write adds the code that fills the room, at R7, and leaves its size in R0. The record is at R6.
	write func(*bpf.Program, *tracefs.Format)
}

// Output is the kind of event whose samples are what is copied.
var Output = perf.Attr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_BPF_OUTPUT, Period: 1, Layout: perf.Raw}

// A Scope is some processes, and all that they go on to start.
type Scope struct {
	Members func() []int    // by their ids in the first namespace
	Fork    *tracefs.Format // of sched_process_fork
}

// A reader is an excerpt's programs and their maps. A program on a tracepoint runs in every
// process, so these keep a map of the scope's, and leave the others' memory alone.
type reader struct {
	*Excerpt
	held             []perf.Event // descriptors of any kind
	outputs, scratch bpf.Map
	scope            *bpf.Map // nil for the whole machine
}

// Start takes an open Output for each processor, by its number, and a nil scope for the whole
// machine. The copying lasts until what it returns is closed, which is due after an error too.
func (x *Excerpt) Start(outputs map[int]perf.Event, scope *Scope) (held []perf.Event, err error) {
	r := &reader{Excerpt: x}
	newMap := func(kind uint32, valueSize, entries int) bpf.Map {
		m, failure := bpf.NewMap(kind, valueSize, entries)
		if err = cmp.Or(err, failure); failure == nil {
			r.held = append(r.held, perf.Event(m))
		}
		return m
	}
	r.outputs = newMap(unix.BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, slices.Max(slices.Collect(maps.Keys(outputs)))+1)
	r.scratch = newMap(unix.BPF_MAP_TYPE_PERCPU_ARRAY, r.room, 1)
	for cpu, output := range outputs {
		err = cmp.Or(err, r.outputs.Set(uint32(cpu), uint32(output)))
	}
	if scope != nil {
		const mostTasks = 1 << 15
		if r.scope = new(newMap(unix.BPF_MAP_TYPE_LRU_HASH, 4, mostTasks)); err == nil {
			err = r.follow(scope)
		}
	}
	for _, f := range r.points {
		if err == nil {
			err = r.attach(f, r.program(f))
		}
	}
	return r.held, err
}

func (r *reader) attach(f *tracefs.Format, p *bpf.Program) error {
	program, err := p.Load()
	if err != nil {
		return err
	}
	defer unix.Close(program)
	e, err := perf.Attach(f.ID, program)
	if err == nil {
		r.held = append(r.held, e)
	}
	return err
}

// follow puts the scope's processes in the map, and has each fork add to it.
func (r *reader) follow(s *Scope) error {
	var p bpf.Program
	child := s.Fork.Field("child_pid")
	p.Read(bpf.R6, bpf.R1, child.Offset, child.Size)
	p.Key(*r.scope, bpf.R6)
	p.Call(bpf.Delete) // the id may have been another's
	r.leaveUnlessInScope(&p)
	p.Key(*r.scope, bpf.R6)
	p.Copy(bpf.R3, bpf.R2)
	p.Set(bpf.R4, unix.BPF_ANY)
	p.Call(bpf.Update)
	if err := r.attach(s.Fork, &p); err != nil {
		return err
	}
	for _, pid := range s.Members() {
		if err := r.scope.Set(uint32(pid), 0); err != nil {
			return fmt.Errorf("process %d: %w", pid, err)
		}
	}
	return nil
}

func (r *reader) leaveUnlessInScope(p *bpf.Program) {
	if r.scope != nil {
		p.Call(bpf.CurrentIDs)
		p.Apply(bpf.R0, unix.BPF_RSH, 32)
		p.Key(*r.scope, bpf.R0)
		p.Call(bpf.Lookup)
		p.LeaveIf(bpf.R0, unix.BPF_JEQ, 0)
	}
}

func (r *reader) program(f *tracefs.Format) *bpf.Program {
	var p bpf.Program
	p.Copy(bpf.R6, bpf.R1)
	r.leaveUnlessInScope(&p)
	p.Set(bpf.R0, 0)
	p.Key(r.scratch, bpf.R0)
	p.Call(bpf.Lookup)
	p.LeaveIf(bpf.R0, unix.BPF_JEQ, 0)
	p.Copy(bpf.R7, bpf.R0)

	r.write(&p, f)

	p.Copy(bpf.R1, bpf.R6)
	p.SetMap(bpf.R2, r.outputs)
	p.Set(bpf.R3, unix.BPF_F_CURRENT_CPU)
	p.Copy(bpf.R4, bpf.R7)
	p.Copy(bpf.R5, bpf.R0)
	p.Call(bpf.Output)
	return &p
}

package kernel

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/etw/etw/internal/source/kernel/bpf"
	"github.com/etw/etw/internal/source/kernel/perf"
	"github.com/etw/etw/internal/source/kernel/tracefs"
)

// A call's path is only a pointer in most kernels' tracepoints, and a kprobe reads it.
// The newest have the path, but cut it at 63 bytes; a BPF program reads the longer ones.

var errNoPaths = errors.New("this kernel has neither paths in its tracepoints nor kprobes")

const (
	briefNames = "the names of files that are open only briefly"
	longNames  = "the ends of long paths"
	cutMark    = "..."
)

func (p *planner) planPaths() {
	layout := p.layout(walkCreate | walkDelete | walkRename)
	if f, err := p.tracing.format("syscalls", "sys_enter_openat"); err == nil && pathField(f).Size != 0 {
		for _, kind := range callKinds {
			if kind.path {
				p.tracepoint(briefNames, "syscalls/sys_enter_"+kind.name, layout, func(f *tracefs.Format) handler {
					p.cutters = append(p.cutters, f)
					return bindPath(f)
				})
			}
		}
		p.probes = append(p.probes, longPath)
	} else if _, err := p.tracing.pathProbe(); err == nil {
		p.tracepoint(briefNames, pathSystem+"/"+pathEvent, layout, bindPath)
	} else {
		p.short = append(p.short, shortfall{briefNames, errNoPaths})
	}
}

func pathField(f *tracefs.Format) tracefs.Field {
	if at := slices.IndexFunc(f.Fields, func(field tracefs.Field) bool { return field.Array && field.Type == "char" }); at >= 0 {
		return f.Fields[at]
	}
	return tracefs.Field{}
}

func bindPath(f *tracefs.Format) handler {
	// A call's own tracepoint fires before or after the general one; the kprobe, within any call.
	field, mayLead := pathField(f), f.System != pathSystem
	return func(t *translator, th *thread) {
		c := &th.call
		if !th.traced || c.begun || c.kind == nil && !mayLead {
			return
		}
		path := string(field.Text(t.sample.Raw))
		if start, cut := strings.CutSuffix(path, cutMark); cut && strings.HasPrefix(th.longPath, start) {
			path = th.longPath
		}
		if c.path, th.longPath = path, ""; c.kind != nil {
			t.beginCall(th, path)
		}
	}
}

// longPath gets what the program puts out, just before the tracepoint's own record.
var longPath = &probe{
	probeKey: probeKey{Attr: perf.Attr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_BPF_OUTPUT, Period: 1, Layout: perf.Raw}, wide: true},
	label:    longNames,
	handle: func(t *translator, th *thread) {
		if path, _, _ := bytes.Cut(t.sample.Raw, []byte{0}); th.traced {
			th.longPath = string(path)
		}
	},
}

// A pathReader is the programs and their maps. A program on a tracepoint runs in every
// process, so these keep a map of the scope's, and leave the others' memory alone.
type pathReader struct {
	held             []perf.Event // descriptors of any kind
	outputs, scratch bpf.Map
	scope            *bpf.Map // nil for the whole machine
}

// readLongPaths follows the opening of longPath.
func (s *Source) readLongPaths(cutters []*tracefs.Format) (err error) {
	r, rings, outputs := &pathReader{}, s.pump.ringsFor(false), s.opened[longPath.probeKey]
	if len(outputs) != len(rings) {
		return nil // it has been said why
	}
	defer func() { s.companions = r.held }()
	newMap := func(kind uint32, valueSize, entries int) bpf.Map {
		m, failure := bpf.NewMap(kind, valueSize, entries)
		if err = cmp.Or(err, failure); failure == nil {
			r.held = append(r.held, perf.Event(m))
		}
		return m
	}
	r.outputs = newMap(unix.BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, rings[len(rings)-1].CPU+1)
	r.scratch = newMap(unix.BPF_MAP_TYPE_PERCPU_ARRAY, unix.PathMax, 1)
	for i, ring := range rings {
		err = cmp.Or(err, r.outputs.Set(uint32(ring.CPU), uint32(outputs[i])))
	}
	if !s.reach.everyone() {
		const mostTasks = 1 << 15
		if r.scope = new(newMap(unix.BPF_MAP_TYPE_LRU_HASH, 4, mostTasks)); err == nil {
			err = r.follow(s)
		}
	}
	for _, f := range cutters {
		if err == nil {
			err = r.attach(f, r.reader(f))
		}
	}
	return err
}

func (r *pathReader) attach(f *tracefs.Format, p *bpf.Program) error {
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
func (r *pathReader) follow(s *Source) error {
	if !inFirstNamespace() {
		return errors.New("this process is in a namespace of process ids")
	}
	f, err := s.tracing.format("sched", "sched_process_fork")
	if err != nil {
		return err
	}
	var p bpf.Program
	child := f.Field("child_pid")
	p.Read(bpf.R6, bpf.R1, child.Offset, child.Size)
	p.Key(*r.scope, bpf.R6)
	p.Call(bpf.Delete) // the id may have been another's
	r.leaveUnlessInScope(&p)
	p.Key(*r.scope, bpf.R6)
	p.Copy(bpf.R3, bpf.R2)
	p.Set(bpf.R4, unix.BPF_ANY)
	p.Call(bpf.Update)
	if err := r.attach(f, &p); err != nil {
		return err
	}
	pids := s.reach.members()
	if s.reach.starter != 0 {
		pids = append(pids, os.Getpid())
	}
	for _, pid := range pids {
		if err := r.scope.Set(uint32(pid), 0); err != nil {
			return fmt.Errorf("process %d: %w", pid, err)
		}
	}
	return nil
}

func (r *pathReader) leaveUnlessInScope(p *bpf.Program) {
	if r.scope != nil {
		p.Call(bpf.CurrentIDs)
		p.ShiftRight(bpf.R0, 32)
		p.Key(*r.scope, bpf.R0)
		p.Call(bpf.Lookup)
		p.LeaveIf(bpf.R0, unix.BPF_JEQ, 0)
	}
}

func (r *pathReader) reader(f *tracefs.Format) *bpf.Program {
	const surelyWhole, thisProcessor = 48, unix.BPF_F_CURRENT_CPU
	pointer := f.Field(strings.TrimSuffix(strings.TrimPrefix(pathField(f).Name, "__"), "_val"))
	var p bpf.Program
	p.Copy(bpf.R6, bpf.R1)
	r.leaveUnlessInScope(&p)
	p.Set(bpf.R0, 0)
	p.Key(r.scratch, bpf.R0)
	p.Call(bpf.Lookup)
	p.LeaveIf(bpf.R0, unix.BPF_JEQ, 0)
	p.Copy(bpf.R7, bpf.R0)

	p.Copy(bpf.R1, bpf.R7)
	p.Set(bpf.R2, unix.PathMax)
	p.Read(bpf.R3, bpf.R6, pointer.Offset, pointer.Size)
	p.Call(bpf.ReadUserString)
	p.LeaveIf(bpf.R0, unix.BPF_JSLE, surelyWhole)
	p.LeaveIf(bpf.R0, unix.BPF_JSGT, unix.PathMax)

	p.Copy(bpf.R1, bpf.R6)
	p.SetMap(bpf.R2, r.outputs)
	p.Set(bpf.R3, thisProcessor)
	p.Copy(bpf.R4, bpf.R7)
	p.Copy(bpf.R5, bpf.R0)
	p.Call(bpf.Output)
	return &p
}

package kernel

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/etw/etw/internal/source/kernel/perf"
)

// execs looks ahead of the translator. Windows has no exec: a process starts as the program
// that it is. So a fork that is soon followed by an exec is told as the start of that program.
// Stamps here are the kernel's.
type execs struct {
	seen    map[uint32][]*exec // by process, in order
	pending []*exec
	forks   map[uint32]int64 // that are new, and have had no exec yet
	tables  flags            // which descriptors to read of a process whose fork was not seen
}

// An exec has its portrait if its process lived long enough.
type exec struct {
	stamp int64
	portrait
	since time.Time // the pump met it
}

// soon is the longest from a fork to its exec, and from an exec to its command line.
const soon = 100 * time.Millisecond

func newExecs() execs { return execs{seen: map[uint32][]*exec{}, forks: map[uint32]int64{}} }

func (x *execs) note(r perf.Record) {
	switch pid, tid := r.Task(); {
	case r.Type() == unix.PERF_RECORD_FORK && pid == tid:
		x.forks[pid] = r.Stamp()
	case r.Type() == unix.PERF_RECORD_EXIT:
		delete(x.forks, tid)
	case r.Type() == unix.PERF_RECORD_COMM && r.Has(unix.PERF_RECORD_MISC_COMM_EXEC):
		e := &exec{stamp: r.Stamp(), since: time.Now()}
		e.PID, _, e.Name = r.Comm()
		at := len(x.seen[pid])
		for at > 0 && x.seen[pid][at-1].stamp > e.stamp {
			at--
		}
		x.seen[pid], x.pending = slices.Insert(x.seen[pid], at, e), append(x.pending, e)
	}
}

// portray reports whether it needs calling again: the kernel tells of an exec before it has
// laid out the arguments.
func (x *execs) portray() (again bool) {
	x.pending = slices.DeleteFunc(x.pending, func(e *exec) bool {
		pid := int(e.PID)
		if all := x.seen[e.PID]; len(all) == 0 || all[len(all)-1] != e {
			return true // it runs another program by now
		}
		if procText(pid, "cmdline") == "" {
			_, alive := readStat(pid)
			return !alive || time.Since(e.since) > soon
		}
		if p, ok := portray(pid); ok && (strings.HasPrefix(p.Name, e.Name) || strings.Contains(p.CommandLine, e.Name)) {
			if !strings.HasPrefix(p.Name, e.Name) {
				p.Name = e.Name // it has renamed itself
			}
			if _, forked := x.forks[e.PID]; !forked && x.tables != 0 {
				p.table = readTable(pid, x.tables)
			}
			e.portrait = p
		}
		return true
	})
	return len(x.pending) > 0
}

// awaited returns the earliest stamp of which there may soon be more to tell, or 0.
func (x *execs) awaited(now int64) (earliest int64) {
	await := func(stamp int64) {
		if earliest == 0 || stamp < earliest {
			earliest = stamp
		}
	}
	maps.DeleteFunc(x.forks, func(_ uint32, stamp int64) bool { return now-stamp > int64(soon) })
	for pid, stamp := range x.forks {
		if e := x.after(pid, stamp); e == nil || slices.Contains(x.pending, e) {
			await(stamp)
		}
	}
	for _, e := range x.pending {
		await(e.stamp)
	}
	return earliest
}

func (x *execs) after(pid uint32, stamp int64) *exec {
	for _, e := range x.seen[pid] {
		if e.stamp >= stamp && e.stamp-stamp < int64(soon) {
			return e
		}
	}
	return nil
}

// nextExec returns a copy of a process's exec at the stamp, or soon after it.
func (p *pump) nextExec(pid uint32, stamp int64) (_ exec, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.execs.after(pid, stamp); e != nil {
		return *e, true
	}
	return exec{}, false
}

// passExec forgets a process's execs up to the stamp.
func (p *pump) passExec(pid uint32, stamp int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.execs.seen
	if seen[pid] = slices.DeleteFunc(seen[pid], func(e *exec) bool { return e.stamp <= stamp }); len(seen[pid]) == 0 {
		delete(seen, pid)
	}
}

func (p *pump) readTables(f flags) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.execs.tables = f & (fileIO | networkTrace)
}

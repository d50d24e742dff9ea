package export

import (
	"slices"

	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/event"
)

// sample takes the kernel's, which Perfetto adds up into flame graphs. .NET's are wall time, and must stay out of those.
func (p *perfetto) sample(s *facts.Sample) bool {
	if s.Kind.IsWall() {
		return false
	}
	p.threadRow(threadID{s.PID, s.TID})
	p.timedPacket(s.Time, needsState, packetSample, func() {
		p.int(samplePID, max(s.PID, 0))
		p.int(sampleTID, s.TID)
		p.int(sampleStack, p.internStack(s.Stack))
	})
	return true
}

func (p *perfetto) internStack(stack *facts.Stack) int {
	id, isNew := p.stacks.of(stack)
	if isNew {
		var frames []int
		for _, frame := range slices.Backward(stack.Frames) {
			frames = append(frames, p.internFrame(&frame))
		}
		p.define(internedStack, id, func() {
			for _, frame := range frames {
				p.interned.int(stackFrame, frame)
			}
		})
	}
	return id
}

func (p *perfetto) internFrame(f *event.Frame) int {
	mapping, isNew := p.mappings.of(f.Module)
	if isNew {
		path := p.intern(internedPath, f.Module)
		p.define(internedMapping, mapping, func() { p.interned.int(mappingPath, path) })
	}
	function := p.intern(internedFunction, facts.FrameName(f))
	id, isNew := p.frames.of([2]int{mapping, function})
	if isNew {
		p.define(internedFrame, id, func() {
			p.interned.int(frameFunction, function)
			p.interned.int(frameMapping, mapping)
		})
	}
	return id
}

// run switches from the idle thread and back, since the thread before or after may not be traced.
func (p *perfetto) run(r *facts.Run) {
	p.threadRow(threadID{r.PID, r.TID})
	p.lastCPU[r.TID] = r.CPU
	p.switchThreads(r.CPU, r.Start, 0, stateRunnable, r.TID)
	p.switchThreads(r.CPU, r.Stop, r.TID, stateSleeping, 0)
}

func (p *perfetto) switchThreads(cpu int, time int64, from, state, to int) {
	p.ftrace(cpu, time, from, ftraceSwitch, func() {
		p.int(switchOldTID, from)
		p.int(switchOldState, state)
		p.int(switchNewTID, to)
	})
}

// wake makes a thread runnable, which one that was preempted is at once.
func (p *perfetto) wake(w *facts.Wait) {
	if cpu, ran := p.lastCPU[w.TID]; ran && p.takes(w.TID) && w.Ready < w.Stop {
		p.ftrace(cpu, w.Ready, w.Waker.TID, ftraceWaking, func() {
			p.int(wakingTID, w.TID)
			p.int(wakingCPU, cpu)
		})
	}
}

func (p *perfetto) ftrace(cpu int, time int64, tid, field int, fill func()) {
	p.packet(0, packetFtrace, func() {
		p.int(bundleCPU, cpu)
		p.message(bundleEvent, func() {
			p.time(ftraceTime, time)
			p.int(ftraceTID, tid)
			p.message(field, fill)
		})
	})
}

package facts

import (
	"slices"
	"time"

	"github.com/etw/etw/internal/event"
)

// A Run is a thread's stay on a processor.
type Run struct {
	Start, Stop   int64
	PID, TID, CPU int
}

// A Wait is a thread's time off the processors. It is blocked until Ready, which is Start
// if it was only preempted, and Stop if its waking was not recorded.
type Wait struct {
	Start, Ready, Stop int64
	PID, TID           int
	Reason             string
	Stack              *Stack
	IO                 bool // for a file, a disk or a socket
	Preempted          bool
	Open               bool // at the end of the trace
	Sampled            bool // inferred from .NET's samples, so it may be native code that ran
	Waker              Waker
}

// A Waker ended a wait. The zero value is one that is not known.
type Waker struct {
	PID, TID  int
	Interrupt bool   // a timer or a device, whatever thread it came upon
	Stack     *Stack // or nil
}

func (t *Times) addWait(w *Wait) {
	t.Ready += time.Duration(w.Stop - w.Ready)
	if w.IO {
		t.IO += time.Duration(w.Ready - w.Start)
	} else {
		t.Waiting += time.Duration(w.Ready - w.Start)
	}
}

func (th *thread) waitUntil(now int64) *Wait {
	w := th.wait
	w.PID, w.TID, w.Stop = th.pid, th.tid, max(now, w.Start)
	if w.Ready < w.Start || w.Ready > w.Stop {
		w.Ready = w.Stop
	}
	return &w
}

// Of a thread that leaves a processor.
const stateTerminated, stateWaiting, stateGateWait = 4, 5, 8

func (s *Source) switched(e *event.Event) {
	if !s.Runs.wanted() && !s.Waits.wanted() {
		return
	}
	if tid := int(number(e, "OldThreadId")); tid != 0 {
		s.switchOut(s.thread(tid), e)
	}
	th := s.thread(int(number(e, "NewThreadId")))
	if s.onCPU[e.CPU] = th; th.tid == 0 {
		return
	}
	if th.state == waiting && s.Waits.wanted() {
		stack := s.stackIn(th, e)
		w := th.waitUntil(e.Time)
		w.Stack, w.IO = stack, !w.Preempted && (w.IO || waitsForIO(stack))
		th.times.addWait(w)
		s.sendWait(*w)
	}
	th.state, th.since, th.cpu = running, e.Time, e.CPU
}

func (s *Source) switchOut(th *thread, e *event.Event) {
	s.endRun(th, e.Time)
	th.state, th.switched = waiting, true
	switch number(e, "OldThreadState") {
	case stateTerminated:
		th.state, th.ended = unseen, true
	case stateWaiting, stateGateWait:
		reason := label(e, "OldThreadWaitReason")
		th.wait = Wait{Start: e.Time, Ready: e.Time - 1, Reason: reason, IO: th.inFile != 0 || slices.Contains(ioReasons, reason)}
	default:
		th.wait = Wait{Start: e.Time, Ready: e.Time, Reason: "Preempted", Preempted: true}
	}
}

var ioReasons = []string{"PageIn", "WrPageIn", "WrPageOut"}

// ioFunctions are those that Linux and Windows block in for a device.
var ioFunctions = map[string]bool{
	"io_schedule": true, "io_schedule_timeout": true, "sk_wait_data": true, "sk_stream_wait_memory": true, "inet_wait_for_connect": true,
	"__inet_stream_connect": true, "__skb_wait_for_more_packets": true, "unix_stream_read_generic": true, "vfs_fsync_range": true,
	"IopSynchronousServiceTail": true, "MiWaitForInPageComplete": true,
}

func waitsForIO(stack *Stack) bool {
	const nearTheSwitch = 12
	return slices.ContainsFunc(stack.Frames[:min(len(stack.Frames), nearTheSwitch)], func(f event.Frame) bool { return ioFunctions[f.Function] })
}

func (s *Source) endRun(th *thread, now int64) {
	if th.state != running {
		return
	}
	th.state = unseen
	th.times.Running += time.Duration(now - th.since)
	if s.Holds(th.pid, th.since, now) {
		s.Runs.send(Run{s.cut(th.since), s.cut(now), th.pid, th.tid, th.cpu})
	}
}

func (s *Source) readied(e *event.Event) {
	th := s.listedThread(e)
	if !s.Waits.wanted() || th.state != waiting || th.wait.Ready >= th.wait.Start {
		return
	}
	const fromDPC = 1
	by := s.threadOf(e)
	if current := s.onCPU[e.CPU]; by.tid == event.Unknown && current != nil {
		by = current
	}
	th.wait.Ready = e.Time
	if number(e, "Flag")&fromDPC != 0 || by.tid == 0 {
		th.wait.Waker = Waker{Interrupt: true}
	} else if by.tid != event.Unknown {
		stack := s.stackIn(by, e)
		th.wait.Waker = Waker{PID: by.pid, TID: by.tid, Stack: stack}
	}
}

func (s *Source) sendWait(w Wait) {
	if s.Holds(w.PID, w.Start, w.Stop) {
		w.Start, w.Ready, w.Stop = s.cut(w.Start), s.cut(w.Ready), s.cut(w.Stop)
		s.Waits.send(w)
	}
}

// inferWait joins a thread's samples that are outside managed code at the same place.
func (s *Source) inferWait(th *thread, sample *Sample) {
	w, start := &th.sampledWait, sample.Time-int64(sample.Weight)
	if sample.Kind == Managed {
		s.endSampledWait(th)
		th.sampledTimes.Running += sample.Weight
		return
	}
	if w.Stack != sample.Stack || start-w.Stop > int64(longestRound) {
		s.endSampledWait(th)
		*w = Wait{Start: start, PID: th.pid, TID: th.tid, Reason: "External", Stack: sample.Stack, Sampled: true, IO: IsManagedIO(sample.Stack)}
	}
	if c := &th.contention; c.Stack != nil {
		if w.Reason = "Lock"; c.Owner != event.Unknown {
			w.Waker = Waker{PID: th.pid, TID: c.Owner}
		}
	}
	if w.Ready, w.Stop = sample.Time, sample.Time; w.IO {
		th.sampledTimes.IO += sample.Weight
	} else {
		th.sampledTimes.Waiting += sample.Weight
	}
}

func (s *Source) endSampledWait(th *thread) {
	if th.sampledWait.Stack != nil {
		s.sendWait(th.sampledWait)
		th.sampledWait = Wait{}
	}
}

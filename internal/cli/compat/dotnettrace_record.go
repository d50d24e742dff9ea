//go:build linux || windows

package compat

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"github.com/etw/etw/internal/cli/exit"
	"github.com/etw/etw/internal/cli/interrupt"
	"github.com/etw/etw/internal/diagipc"
	"github.com/etw/etw/internal/host"
	"github.com/etw/etw/internal/source/dotnet"
	"github.com/etw/etw/internal/tracefile"
)

// record returns the status of a command that ended by itself.
func (c *collection) record() (status int, err error) {
	signals := make(chan os.Signal, 1)
	interrupt.Notify(signals)
	defer signal.Stop(signals)
	target, err := c.reach(signals)
	defer target.close()
	if err != nil {
		return 0, err
	}
	stopped, err := c.save(target, signals)
	if err != nil && c.resume {
		_ = target.runtime.Resume(context.Background()) // or it would wait for ever
	}
	if err != nil || stopped || target.child == nil {
		return 0, err
	}
	select {
	case <-target.exited:
	case <-signals:
		return 0, nil
	}
	status = exit.OfProcess(target.child.ProcessState)
	c.tell("Process exited with code '%d'.\n", status)
	return status, nil
}

// save copies the runtime's stream to the file, and reports whether it was we who ended it.
func (c *collection) save(target *dotnetTarget, signals <-chan os.Signal) (stopped bool, err error) {
	r := target.runtime
	planner, findings := host.NewPlanner()
	tracing := planner.Tracing(r.Process, c.providers.specs)
	if tracing.BufferMB, tracing.Rundown = c.bufferMB, tracing.Rundown|c.rundown; len(tracing.Providers) == 0 {
		return false, exit.Usagef("the process has none of those providers; give an EventSource by its name")
	}
	executable := r.Executable()
	c.nameOutput(executable)
	file, err := tracefile.Create(c.output, true)
	if err != nil {
		return false, dotnetFailure{err, dotnetTracingFailed}
	}
	defer file.Close()

	over := make(chan struct{})
	stop := sync.OnceFunc(func() { close(over) })
	to, endWatch := c.watch(file, stop)
	defer endWatch()
	recording, err := dotnet.Record(r, tracing, to)
	if err != nil {
		return false, dotnetFailure{err, dotnetNoSession}
	}
	if c.resume {
		if err := r.Resume(context.Background()); err != nil && !errors.Is(err, diagipc.ErrUnknownCommand) && r.Alive() {
			c.say("warning: %v", err)
		}
	}
	c.announce(executable, tracing.Providers)
	c.stopWhenAsked(stop)
	for waiting := true; waiting; {
		select {
		case <-recording.Ended:
			waiting = false
		case <-over:
			waiting, stopped = false, true
		case received := <-signals:
			if !c.showChild || received != os.Interrupt { // or else Ctrl-C is the child's
				stop()
			}
		}
	}
	recording.Stop()

	for name := range recording.Providers {
		planner.Met(r.PID, name)
	}
	warnings, unmatched := findings(c.providers.specs)
	for _, warning := range slices.Concat(warnings, unmatched) {
		c.say("warning: %s", warning)
	}
	if err := cmp.Or(recording.Err, file.Close()); err != nil {
		return false, dotnetFailure{err, dotnetTracingFailed}
	}
	if recording.Cut {
		c.say("warning: the process ended abruptly or did not answer, so the trace is cut short and has no method names")
	}
	if recording.Lost > 0 {
		c.say("warning: %d of %d events were lost; a larger --buffersize would keep them", recording.Lost, recording.Events+recording.Lost)
	}
	c.tell("Trace completed.\n")
	return stopped, nil
}

// watch returns a writer to the file that calls stop when the stopping event has gone through it.
func (c *collection) watch(file io.Writer, stop func()) (_ io.Writer, end func()) {
	if c.stopAt.provider == "" {
		return file, func() {}
	}
	stream, copied := io.Pipe()
	go func() {
		if c.stopAt.await(c.call, stream) {
			stop()
		}
	}()
	return io.MultiWriter(file, eavesdropper{copied}), func() { _ = copied.Close() }
}

func (c *collection) stopWhenAsked(stop func()) {
	if c.duration > 0 {
		time.AfterFunc(c.duration, stop)
	}
	if !c.showChild && isForeground(os.Stdin) {
		printf("Recording. Enter or Ctrl-C stops it.\n")
		go func() {
			if _, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
				stop()
			}
		}()
	}
}

//go:build linux || windows

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/cli/exit"
	"github.com/etw/etw/internal/cli/interrupt"
	"github.com/etw/etw/internal/cli/outfile"
	"github.com/etw/etw/internal/diagipc"
	"github.com/etw/etw/internal/host"
	"github.com/etw/etw/internal/plural"
	"github.com/etw/etw/internal/source/dotnet"
	"github.com/etw/etw/internal/tracefile"
)

// A nettraceRecorder saves the stream of the first runtime that it is offered and has
// something to ask of. It is no session: what the runtime sends is what the file holds.
type nettraceRecorder struct {
	*foreground
	planner *dotnet.Planner
	report  func([]etw.Spec) (warnings, unmatched []string)
	file    *os.File
	over    chan struct{}
	finish  func() // closes over

	mu        sync.Mutex
	recording *dotnet.Recording
	pid       int
	closed    bool
}

func (f *foreground) recordNettrace(cmd *cobra.Command, command []string) error {
	if len(f.config.Providers) == 0 {
		f.config.Providers = dotnet.UsualSpecs
	}
	if err := f.checkNettrace(cmd, command); err != nil {
		return err
	}
	child, err := f.prepare(command)
	if err != nil {
		return err
	}
	n := &nettraceRecorder{foreground: f, over: make(chan struct{})}
	n.planner, n.report = host.NewPlanner()
	n.finish = sync.OnceFunc(func() { close(n.over) })
	f.signals = make(chan os.Signal, 4)
	interrupt.Notify(f.signals)
	if child != nil {
		return n.recordChild(child)
	}
	return n.recordProcess(f.config.PIDs[0])
}

func (f *foreground) checkNettrace(cmd *cobra.Command, command []string) (err error) {
	refuse := func(what string) {
		err = cmp.Or(err, exit.Usagef("a .nettrace file is one .NET process's own stream, and cannot have %s; an .etl file can", what))
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"provider", "pid", "output", "force", "duration", "ring-size"}, flag.Name) {
			refuse("--" + flag.Name)
		}
	})
	if len(f.config.PIDs) > 1 {
		refuse("several processes")
	}
	for _, spec := range f.config.Providers {
		if !dotnet.MayConcern(spec) {
			refuse("the providers " + spec.Provider)
		} else if spec.Where != "" || spec.SID || spec.MatchAll != 0 || len(spec.IDs)+len(spec.Events)+len(spec.Channels) > 0 {
			refuse("the options where, sid, all, id, event and channel")
		}
	}
	if len(f.config.PIDs)+len(command) == 0 {
		return exit.Usagef("a .nettrace file holds one .NET process: give --pid N or -- CMD")
	}
	return err
}

func (n *nettraceRecorder) create() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.file, err = tracefile.Create(n.config.File, n.config.Force); errors.Is(err, fs.ErrExist) {
		return outfile.ErrorExists(n.config.File)
	}
	if n.duration > 0 {
		time.AfterFunc(n.duration, n.finish)
	}
	return err
}

func (n *nettraceRecorder) recordProcess(pid int) error {
	r, err := diagipc.Open(pid)
	if err == nil {
		err = n.create()
	}
	if err != nil {
		return err
	}
	if err = n.offer(r); err == nil && n.recording != nil {
		say("recording .NET process %d to %s; Ctrl-C stops it", pid, n.config.File)
		select {
		case <-n.signals:
		case <-n.over:
		}
	}
	return cmp.Or(err, n.end())
}

func (n *nettraceRecorder) offer(r *diagipc.Runtime) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	tracing := n.planner.Tracing(r.Process, n.config.Providers)
	switch {
	case n.closed || len(tracing.Providers) == 0:
		return nil
	case n.recording != nil:
		return fmt.Errorf(".NET process %d is left out, as the file has process %d; the option exe=NAME picks one, and an .etl file takes all", r.PID, n.pid)
	}
	if n.config.RingSize > 0 {
		tracing.BufferMB = dotnet.BufferMB(n.config.RingSize)
	}
	tracing.Rundown = cmp.Or(tracing.Rundown, diagipc.FullRundown)
	recording, err := dotnet.Record(r, tracing, n.file)
	if err == nil {
		n.recording, n.pid = recording, r.PID
		go func() {
			<-recording.Ended
			n.finish()
		}()
	}
	return err
}

func (n *nettraceRecorder) end() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	r := n.recording
	if r == nil {
		if info, err := n.file.Stat(); err == nil && info.Mode().IsRegular() {
			_ = os.Remove(n.config.File)
		}
		warnings, _ := n.report(nil)
		n.warner.show(warnings...)
		return errors.New("nothing was recorded: no process of .NET 5 or later had those providers")
	}
	r.Stop()
	for name := range r.Providers {
		n.planner.Met(n.pid, name)
	}
	warnings, unmatched := n.report(n.config.Providers)
	n.warner.show(slices.Concat(warnings, unmatched)...)
	if err := cmp.Or(r.Err, n.file.Close()); err != nil {
		return err
	}
	if r.Cut {
		warn(".NET process %d ended abruptly or did not answer, so the file is cut short and has no method names; an .etl file would keep them", n.pid)
	}
	if r.Lost > 0 {
		warn("%s lost: %s", plural.Of(r.Lost, "event"), remedies["runtime_full"])
		say("%s: %s", n.config.File, accounts(r.Events, r.Lost, nil))
	} else {
		say("%s: %s, none lost", n.config.File, plural.Of(r.Events, "event"))
	}
	return nil
}

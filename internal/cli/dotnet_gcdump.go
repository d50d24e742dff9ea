package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/analysis/heap"
	"github.com/etw/etw/internal/cli/exit"
	"github.com/etw/etw/internal/cli/interrupt"
	"github.com/etw/etw/internal/cli/outfile"
	"github.com/etw/etw/internal/diagipc"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/plural"
	"github.com/etw/etw/internal/selection"
	"github.com/etw/etw/internal/trace"
)

type gcdumpFlags struct {
	pid, top           int
	output, pattern    string
	force, asJSON, all bool
	timeout            time.Duration
	bufferSize         int64
}

type heapReport struct {
	PID     int          `json:"pid"`
	Time    string       `json:"time"`
	Objects int          `json:"objects"`
	Size    uint64       `json:"size"`
	Partial bool         `json:"partial"`
	Reason  string       `json:"partial_reason,omitempty"`
	Types   []heap.Usage `json:"types"`
}

func dotnetGCDumpCommand() *cobra.Command {
	f := gcdumpFlags{bufferSize: 2 << 30}
	cmd := &cobra.Command{
		Use:   "gcdump [flags] --pid N | FILE",
		Short: "Say what keeps a .NET process's memory, and save its heap's graph",
		Long: `Say what keeps a .NET process's memory, and save its heap's graph.

The process pauses for a full collection and a walk of its heap. FILE is a trace
that holds such a walk. If the dump is partial, the exit status is 3.`,
		Example: "  etw dotnet gcdump --pid 1234 -o app.gcdump\n  etw dotnet gcdump --pid 1234 --type 'Shop.*'",
		Args:    needs(0, 1, ""),
		RunE:    func(_ *cobra.Command, args []string) error { return f.run(takePID(&f.pid, args)) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.pid, "pid", 0, "walk the heap of process `N`")
	flags.StringVarP(&f.output, "output", "o", "", "also write the graph to `FILE`, a .gcdump for PerfView and Visual Studio")
	flags.BoolVar(&f.force, "force", false, "replace the file if it exists")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON, with every type")
	flags.IntVar(&f.top, "top", 30, "list the `N` types that retain most")
	flags.BoolVar(&f.all, "all", false, "list every type")
	flags.StringVar(&f.pattern, "type", "", "list only the types whose names hold `TEXT`, in which * stands for anything")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "give up on the walk after this long")
	flags.Var(sizeFlag[int64]{&f.bufferSize}, "runtime-buffer", "the most that the process holds of what is yet to be read (default 2GB)")
	return cmd
}

func (f *gcdumpFlags) run(paths []string) (err error) {
	if (f.pid == 0) == (len(paths) == 0) {
		return exit.Usagef("gcdump needs either --pid N or a file; etw dotnet ps lists processes")
	}
	if f.output == "-" {
		return exit.Usagef("the table goes to standard output, so -o needs a file")
	} else if f.output != "" { // before the process is made to pause
		if err := cmp.Or(outfile.CheckNotAnInput(f.output, paths...), outfile.Check(f.output, f.force)); err != nil {
			return err
		}
	}
	var walk heap.Walk
	var origin heap.Origin
	var graph *heap.Graph
	if f.pid != 0 {
		graph, err = f.walkProcess(&walk, &origin)
	} else if r, openErr := trace.Open(trace.Options{}, fileSources(paths)...); openErr != nil {
		return openErr
	} else if graph, err = readWalk(r, &walk); errors.Is(err, heap.ErrNoWalk) {
		err = fmt.Errorf("%s has no heap walk; record one with -p %s:%x", paths[0], heap.Provider, uint64(heap.WalkKeywords|heap.CollectKeywords))
	}
	if err != nil {
		return err
	}
	origin.PID, origin.PointerSize, origin.Time = cmp.Or(f.pid, walk.PID), walk.PointerSize, time.Unix(0, walk.Time)
	var saveErr error
	if f.output != "" {
		saveErr = saveFile(f.output, f.force, func(file *os.File) error { return graph.WriteGCDump(file, origin) })
	}
	return cmp.Or(saveErr, f.report(graph, origin))
}

func readWalk(r *trace.Reader, walk *heap.Walk) (*heap.Graph, error) {
	defer r.Close()
	damage, _ := readAll(r, true, func(e *event.Event) error { walk.Add(e); return nil })
	for _, err := range damage {
		warn("%v", err)
	}
	return walk.Graph(r.Lost())
}

// walkProcess listens in one session and has another cause the walk. A session sends
// nothing until it has been enabled, so in one alone the process would hold the whole walk.
func (f *gcdumpFlags) walkProcess(walk *heap.Walk, origin *heap.Origin) (*heap.Graph, error) {
	runtime, err := diagipc.Open(f.pid)
	if err != nil {
		return nil, err
	}
	origin.Machine, _ = os.Hostname()
	origin.Process = runtime.Observe().Assembly
	const loadedModules = 0x108
	r, stop, err := listen(runtime, diagipc.Tracing{
		Providers: []diagipc.Provider{{Name: heap.Provider, Keywords: heap.WalkKeywords, Level: etw.LevelVerbose}},
		BufferMB:  int(min(max(f.bufferSize>>20, 1), 4095)), Rundown: loadedModules, NoStacks: true,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
	defer cancel()
	defer interrupt.On(func() { cancel(); _ = r.Close() })()
	failure := make(chan error, 1)
	go func() {
		err := causeWalk(ctx, runtime)
		if failure <- err; err != nil {
			stop(time.Second)
		}
		stop(f.timeout)
	}()
	graph, err := readWalk(r, walk)
	if cancel(); err != nil {
		return nil, cmp.Or(<-failure, fmt.Errorf(".NET process %d did not walk its heap", f.pid))
	}
	return graph, nil
}

// causeWalk returns once the walk is over.
func causeWalk(ctx context.Context, runtime *diagipc.Runtime) error {
	stream, err := runtime.Collect(ctx, diagipc.Tracing{Providers: []diagipc.Provider{{Name: heap.Provider, Keywords: heap.CollectKeywords, Level: etw.LevelVerbose}}, BufferMB: 1, NoStacks: true})
	if err != nil {
		return err
	}
	defer stream.Close()
	go func() { _, _ = io.Copy(io.Discard, stream) }()
	return stream.Stop(ctx)
}

func (f *gcdumpFlags) report(graph *heap.Graph, origin heap.Origin) (err error) {
	report := heapReport{origin.PID, formatTime(origin.Time), graph.Objects, 0, graph.Partial != "", graph.Partial, graph.Usages()}
	for _, u := range report.Types {
		report.Size += u.Size
	}
	types := len(report.Types)
	report.Types = slices.DeleteFunc(report.Types, func(u heap.Usage) bool { return !selection.Fits("*"+f.pattern+"*", u.Name) })
	if f.asJSON {
		err = printJSON(report)
	} else {
		err = f.print(&report, types)
	}
	if graph.Unnamed > 0 {
		warn("the names of %s did not come", plural.Of(graph.Unnamed, "type"))
	}
	if err == nil && report.Partial {
		return exit.With(exit.Damaged, fmt.Errorf("the dump is partial: %s", report.Reason))
	}
	return err
}

func (f *gcdumpFlags) print(report *heapReport, types int) error {
	fmt.Printf("Process %d at %s: %s of %s, %d bytes\n", report.PID, report.Time, plural.Of(report.Objects, "object"), plural.Of(types, "type"), report.Size)
	if report.Partial {
		fmt.Printf("PARTIAL: %s. Counts and sizes are too low.\n", report.Reason)
	}
	t := newTable()
	t.row()
	t.row("RETAINED", "SIZE", "COUNT", "TYPE, AND WHAT KEEPS MOST OF IT")
	for i, u := range report.Types {
		if i == f.top && !f.all {
			t.row("", "", "", fmt.Sprintf("and %d more (--all)", len(report.Types)-i))
			break
		}
		t.row(u.Retained, u.Size, u.Count, u.Name)
		t.row("", "", "", "  <- "+strings.Join(u.Path, " <- "))
	}
	return t.Flush()
}

package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/selection"
	"github.com/etw/etw/internal/trace"
)

// scopeFlags choose a time and processes for commands that must read every event all the same.
type scopeFlags struct {
	reading readFlags
	times   trace.Selection
	pids    []int
	names   []string
}

func (f *scopeFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	f.addProcesses(flags)
	flags.Var(boundFlag{&f.times.From}, "from", "only from this time on")
	flags.Var(boundFlag{&f.times.To}, "to", "only up to this time")
	var all pflag.FlagSet
	f.reading.addBesidesProviders(&all)
	flags.AddFlag(all.Lookup("schema"))
	flags.AddFlag(all.Lookup("symbols"))
}

func (f *scopeFlags) addProcesses(flags *pflag.FlagSet) {
	flags.IntSliceVar(&f.pids, "pid", nil, "only process `N`; repeat for several")
	flags.StringArrayVar(&f.names, "process", nil, "only processes of this `NAME`, which may hold *; repeat for several")
}

func (f *scopeFlags) open(paths []string) (*trace.Reader, *facts.Source, error) {
	r, err := f.reading.open(fileSources(paths))
	if err != nil {
		return nil, nil, err
	}
	s := facts.NewSource()
	if s.From, s.To, err = r.Range(f.times); err != nil {
		_ = r.Close()
		return nil, nil, err
	}
	s.Frequency = func() int64 { return r.Current().Timeline.Frequency() }
	f.chooseProcesses(r, s)
	return r, s, nil
}

func (f *scopeFlags) chooseProcesses(r *trace.Reader, s *facts.Source) {
	if len(f.names) > 0 {
		s.Processes = r.Processes()
	}
	if len(f.pids)+len(f.names) > 0 {
		var lastName string
		var fits bool
		s.Takes = func(pid int) bool {
			if name := s.Processes.Name(pid); name != lastName {
				lastName, fits = name, name != "" && f.namesProcess(name)
			}
			return fits || slices.Contains(f.pids, pid)
		}
	}
}

func (f *scopeFlags) namesProcess(name string) bool {
	return slices.ContainsFunc(f.names, func(pattern string) bool {
		return selection.Fits(pattern, name) || selection.Fits(pattern, strings.TrimSuffix(strings.ToLower(name), ".exe"))
	})
}

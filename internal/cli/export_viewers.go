package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/export"
)

// viewerFormats are the timelines and the profiles.
func viewerFormats() []exportFormat {
	var v viewerFlags
	timelines, profiles := &pflag.FlagSet{}, &pflag.FlagSet{}
	v.scope.addProcesses(timelines)
	profiles.StringVar(&v.stacks, "stacks", "cpu", "a profile is of `WHAT`: cpu, wait, events, or .NET's wall or managed")
	profiles.AddFlagSet(timelines)
	return []exportFormat{
		{name: "perfetto", purpose: "a timeline for ui.perfetto.dev", suffixes: []string{".pftrace", ".perfetto-trace", ".perfetto"},
			flags: timelines, binary: true, start: v.timeline(export.NewPerfetto)},
		{name: "chromium", purpose: "a timeline in the Trace Event Format", suffixes: []string{".json"},
			flags: timelines, start: v.timeline(export.NewChromium)},
		{name: "speedscope", purpose: "a profile for speedscope.app", suffixes: []string{".speedscope.json", ".speedscope"},
			flags: profiles, start: v.profile((*export.Profile).WriteSpeedscope)},
		{name: "pprof", purpose: "a profile for go tool pprof", suffixes: []string{".pprof", ".pb.gz", ".prof"},
			flags: profiles, binary: true, start: v.profile((*export.Profile).WritePprof)},
		{name: "folded", purpose: "a profile for flame graph scripts, one stack a line", suffixes: []string{".folded", ".collapsed"},
			flags: profiles, start: v.profile((*export.Profile).WriteFolded)},
	}
}

type viewerFlags struct {
	scope  scopeFlags
	stacks string
}

func (v *viewerFlags) choose(job *exportJob) *export.Choice {
	source := facts.NewSource()
	v.scope.chooseProcesses(job.reader, source)
	return export.Choose(job.reader, source)
}

func warnOfMisses(c *export.Choice) {
	for _, miss := range c.Misses() {
		warn("%v", miss)
	}
}

func (v *viewerFlags) timeline(begin func(*export.Choice, io.Writer) *export.Timeline) func(*exportJob) (exporter, error) {
	return func(job *exportJob) (exporter, error) {
		out, err := job.create()
		if err != nil {
			return nil, err
		}
		return timelineExporter{begin(v.choose(job), out)}, nil
	}
}

type timelineExporter struct{ *export.Timeline }

func (t timelineExporter) Finish() error {
	warnOfMisses(t.Choice)
	return t.Timeline.Finish()
}

func (v *viewerFlags) profile(write func(*export.Profile, io.Writer) error) func(*exportJob) (exporter, error) {
	return func(job *exportJob) (exporter, error) {
		measure := export.Measure(v.stacks)
		if export.Recipes[measure] == "" {
			return nil, usageError("--stacks is cpu, wait, events, wall or managed, not %q", v.stacks)
		}
		out, err := job.create()
		if err != nil {
			return nil, err
		}
		narrowed := job.reader.Filter != nil || len(v.scope.pids)+len(v.scope.names) > 0
		return &profileExporter{export.NewProfile(v.choose(job), measure), measure, narrowed, out, write}, nil
	}
}

type profileExporter struct {
	*export.Profile
	measure  export.Measure
	narrowed bool
	out      io.Writer
	write    func(*export.Profile, io.Writer) error
}

func (p *profileExporter) Finish() error {
	warnOfMisses(p.Choice)
	if !p.Complete() {
		return p.lack()
	}
	if p.IsWall() && p.measure == export.CPU {
		say("these are .NET's samples, so the profile is of wall time; --stacks managed leaves out threads that are blocked or in native code")
	} else if p.IsWall() && p.measure == export.Wait {
		say("these waits are inferred from .NET's samples, and include time in native code")
	}
	return p.write(p.Profile, p.out)
}

func (p *profileExporter) lack() error {
	what := map[export.Measure]string{
		export.CPU: "CPU samples", export.Wall: ".NET samples", export.Managed: ".NET samples in managed code",
		export.Wait: "waits", export.Events: "events with stacks",
	}[p.measure]
	where := "the trace"
	if p.narrowed {
		where = "the chosen part of the trace"
	}
	message := fmt.Sprintf("%s has no %s; record them with %s", where, what, export.Recipes[p.measure])
	if p.measure != export.Events {
		message += "\nFor a profile of whichever events have stacks, give --stacks events."
	}
	return errors.New(message)
}

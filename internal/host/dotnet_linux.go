package host

import (
	"slices"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/source/dotnet"
)

// NewPlanner returns a planner for use outside a session, and what it has found to say.
func NewPlanner() (_ *dotnet.Planner, report func([]etw.Spec) (warnings, unmatched []string)) {
	f := &findings{}
	return f.planner(), f.report
}

func (f *findings) planner() *dotnet.Planner {
	return &dotnet.Planner{Registered: f.registered, Warn: f.warn}
}

func (h *Host) dotnetFeeds(parts feedParts) []feed {
	h.runtimes = dotnet.New(dotnet.Options{
		Planner:  h.findings.planner(),
		Earliest: parts.earliest, Rebase: parts.rebase, Wake: parts.wake, Namer: parts.namer, Inspect: h.stages.inspector,
		Sampled: slices.ContainsFunc(h.Providers, ofKernel),
	})
	return []feed{h.runtimes}
}

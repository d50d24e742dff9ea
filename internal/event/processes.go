package event

import (
	"slices"
	"strings"

	"github.com/etw/etw/internal/selection"
)

// Processes follows the kernel's process events. The zero value is ready.
type Processes struct{ known map[int]Process }

// A Process is the last to have had an id.
type Process struct {
	Name   string
	Parent int
}

// Add learns from an event.
func (p *Processes) Add(e *Event) {
	if !e.Type.namesProcess {
		return
	}
	pid, ok := e.Number("ProcessId", "ProcessID")
	name := string(e.AppendText(nil, "ImageFileName", "ImageName"))
	if !ok || name == "" {
		return
	}
	if p.known == nil {
		p.known = map[int]Process{}
	}
	parent, _ := e.Number("ParentId", "ParentProcessID")
	p.known[int(pid)] = Process{name[strings.LastIndexAny(name, `\/`)+1:], int(parent)}
}

// Name returns the process's executable, or "".
func (p *Processes) Name(pid int) string { return p.known[pid].Name }

// Describe is for holding a spec against the process.
func (p *Processes) Describe(pid int) selection.Process {
	return selection.Process{Executable: p.Name(pid), Lineage: func() (lineage []int) {
		for at := pid; at > 0 && len(lineage) < 64 && !slices.Contains(lineage, at); at = p.known[at].Parent {
			lineage = append(lineage, at)
		}
		return lineage
	}}
}

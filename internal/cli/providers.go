package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/control"
	"github.com/etw/etw/internal/selection"
)

func providersCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "providers [NAME]",
		Short:   "List the providers of running programs, or show one's keywords and events",
		Example: "  etw providers\n  etw providers 'Acme-*'",
		Args:    needs(0, 1, ""),
		RunE: func(_ *cobra.Command, args []string) error {
			registrations, silent, err := control.Registrations()
			if err != nil {
				return err
			}
			for _, pid := range silent {
				warn("process %d did not answer", pid)
			}
			all := groupProviders(registrations)
			if len(args) == 1 {
				all = slices.DeleteFunc(all, func(p *providerInfo) bool {
					return !selection.Names(args[0], selection.Provider{Name: p.Name, GUID: p.GUID})
				})
				if len(all) == 0 {
					return fmt.Errorf("no running program has a provider that matches %q; etw providers lists them", args[0])
				}
			}
			if asJSON {
				return printJSON(all)
			}
			return printProviders(all, len(args) == 1)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type providerInfo struct {
	Name      string            `json:"name"`
	GUID      etw.GUID          `json:"guid"`
	Processes []processInfo     `json:"processes"`
	Sessions  []string          `json:"sessions"`
	Keywords  map[string]string `json:"keywords"`
	Events    []eventInfo       `json:"events"`
}

type processInfo struct {
	PID        int    `json:"pid"`
	Executable string `json:"executable"`
}

func (p processInfo) String() string {
	return fmt.Sprintf("%d (%s)", p.PID, filepath.Base(p.Executable))
}

type eventInfo struct {
	Name     string    `json:"name"`
	Level    etw.Level `json:"level"`
	Keywords string    `json:"keywords"`
}

func groupProviders(registrations []control.Registration) []*providerInfo {
	slices.SortFunc(registrations, func(a, b control.Registration) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), slices.Compare(a.GUID[:], b.GUID[:]), cmp.Compare(a.PID, b.PID))
	})
	all := []*providerInfo{}
	for _, r := range registrations {
		if len(all) == 0 || all[len(all)-1].GUID != r.GUID {
			all = append(all, &providerInfo{Name: r.Name, GUID: r.GUID, Sessions: []string{}, Keywords: map[string]string{}, Events: []eventInfo{}})
		}
		p := all[len(all)-1]
		p.Processes = appendNew(p.Processes, processInfo{r.PID, r.Executable})
		for _, name := range r.Sessions {
			p.Sessions = appendNew(p.Sessions, name)
		}
		for name, mask := range r.Keywords {
			p.Keywords[name] = mask.String()
		}
		for _, e := range r.Events {
			p.Events = appendNew(p.Events, eventInfo{e.Name, e.Level, e.Keywords.String()})
		}
	}
	return all
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func printProviders(all []*providerInfo, inFull bool) error {
	if len(all) == 0 {
		say("no running program has registered a provider")
		return nil
	}
	t := newTable()
	if !inFull {
		t.row("NAME", "GUID", "SESSIONS", "PROCESSES")
	}
	for i, p := range all {
		sessions, processes := cmp.Or(strings.Join(p.Sessions, ", "), "-"), strings.Trim(fmt.Sprint(p.Processes), "[]")
		if !inFull {
			t.row(p.Name, p.GUID, sessions, processes)
			continue
		}
		if i > 0 {
			t.row()
		}
		t.row("Provider", p.Name+" "+p.GUID.String())
		t.row("Processes", processes)
		t.row("Sessions", sessions)
		for _, name := range slices.Sorted(maps.Keys(p.Keywords)) {
			t.row("Keyword", name, p.Keywords[name])
		}
		for _, e := range p.Events {
			t.row("Event", e.Name, e.Keywords, e.Level)
		}
	}
	return t.Flush()
}

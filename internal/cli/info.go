package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/etw/etw/internal/analysis"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/schema/decode"
	"github.com/etw/etw/internal/trace"
)

func infoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "info [flags] FILE...",
		Short:   "Say what a trace holds",
		Long:    "Say what a trace holds. Several files are counted as one trace.",
		Example: "  etw info trace.etl",
		Args:    needs(1, -1, "a file"),
		RunE: func(_ *cobra.Command, paths []string) error {
			r, err := trace.Open(fileSources(paths)...)
			if err != nil {
				return err
			}
			defer r.Close()
			var summary analysis.Summary
			damage, _ := readAll(r, func(e *event.Event) error { summary.Add(e); return nil })
			if report := newTraceInfo(r, &summary); asJSON {
				err = printJSON(report)
			} else {
				err = report.print()
			}
			if err != nil {
				return err
			}
			return reportDamage(damage)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type traceInfo struct {
	Format       string                    `json:"format"`
	Events       uint64                    `json:"events"`
	Delivered    uint64                    `json:"events_delivered"`
	Lost         uint64                    `json:"events_lost"`
	LostByCause  map[string]uint64         `json:"lost_by_cause"`
	Overwritten  uint64                    `json:"events_overwritten"`
	Undecoded    uint64                    `json:"undecoded"`
	FirstTime    string                    `json:"first_time"`
	LastTime     string                    `json:"last_time"`
	CompleteFrom string                    `json:"complete_from,omitempty"`
	Files        []fileInfo                `json:"files"`
	Providers    []*analysis.ProviderCount `json:"providers"`

	span time.Duration
}

type fileInfo struct {
	Name        string `json:"name"`
	Session     string `json:"session"`
	PointerSize int    `json:"pointer_size"`
	BufferSize  int    `json:"buffer_size"`
	BuffersLost uint32 `json:"buffers_lost"`
	Compressed  bool   `json:"compressed"`
}

func formatTime(t time.Time) string { return t.UTC().Format(decode.TimeLayout) }

func newTraceInfo(r *trace.Reader, s *analysis.Summary) *traceInfo {
	first, last := time.Unix(0, s.First), time.Unix(0, s.Last)
	info := &traceInfo{
		Format: "etl", Events: s.Records, Delivered: s.Delivered(), Overwritten: s.Overwritten, Undecoded: s.Undecoded,
		FirstTime: formatTime(first), LastTime: formatTime(last), span: last.Sub(first), Providers: s.Providers(),
	}
	info.Lost, info.LostByCause = totalLoss(r)
	if !s.CompleteFrom.IsZero() {
		info.CompleteFrom = formatTime(s.CompleteFrom)
	}
	for _, in := range r.Inputs {
		h := in.Header
		info.Files = append(info.Files, fileInfo{in.Name, h.Session, h.PointerSize, h.BufferSize, h.BuffersLost, h.Mode&etl.ModeCompressed != 0})
	}
	return info
}

func (info *traceInfo) print() error {
	t := newTable()
	for _, f := range info.Files {
		traits := fmt.Sprintf("ETL, %d-bit, session %q", 8*f.PointerSize, f.Session)
		if f.Compressed {
			traits += ", compressed"
		}
		if f.BuffersLost > 0 {
			traits += ", " + plural(int(f.BuffersLost), "buffer") + " lost"
		}
		t.row("File", f.Name+" ("+traits+")")
	}
	t.row("Time", fmt.Sprintf("%s to %s (%v)", info.FirstTime, info.LastTime, info.span.Round(time.Microsecond)))
	if info.CompleteFrom != "" {
		t.row("Complete from", fmt.Sprintf("%s (%s overwritten before)", info.CompleteFrom, plural(info.Overwritten, "event")))
	}
	t.row("Records", fmt.Sprintf("%d, of which %d have no schema", info.Events, info.Undecoded))
	t.row("Events", accounts(info.Delivered, info.Lost, info.LostByCause))
	t.row()
	t.row("RECORDS", "GUID", "PROVIDER")
	for _, p := range info.Providers {
		if p.Name == p.GUID.String() {
			t.row(p.Events, p.GUID, "-")
		} else {
			t.row(p.Events, p.GUID, p.Name)
		}
	}
	return t.Flush()
}

package cli

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etw/etw/internal/analysis"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/export"
	"github.com/etw/etw/internal/trace"
)

func dumpCommand() *cobra.Command {
	var flags formatFlags
	var sessions []string
	cmd := &cobra.Command{
		Use:   "dump [flags] FILE... | --session NAME",
		Short: "Print the events of files or running sessions, in time order",
		Example: `  etw dump trace.etl
  etw dump --format json a.etl b.etl.zip
  etw dump --session web`,
		RunE: func(_ *cobra.Command, paths []string) error {
			format, err := flags.format()
			if err != nil {
				return err
			}
			sources := fileSources(paths)
			for _, name := range sessions {
				sources = append(sources, trace.Session(name))
			}
			if len(sources) == 0 {
				return usageError("dump needs a file, or --session NAME")
			}
			r, err := trace.Open(sources...)
			if err != nil {
				return err
			}
			defer r.Close()
			if len(sessions) > 0 {
				defer onInterrupt(func() { _ = r.Close() })()
			}
			return dump(r, format)
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().StringArrayVar(&sessions, "session", nil, "follow the real-time session `NAME`, or show what a buffering one holds")
	return cmd
}

type formatFlags struct{ name, int64s string }

func (f *formatFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "format", "text", "`FORMAT` is text or json")
	flags.StringVar(&f.int64s, "int64", "number", "write JSON's 64-bit integers `AS` number or string")
}

func (f *formatFlags) format() (export.Format, error) {
	switch {
	case f.int64s != "number" && f.int64s != "string":
		return nil, usageError("--int64 is number or string, not %q", f.int64s)
	case f.name == "text":
		return &export.Text{}, nil
	case f.name == "json":
		return &export.JSON{QuoteInt64: f.int64s == "string"}, nil
	}
	return nil, usageError("--format is text or json, not %q", f.name)
}

func dump(r *trace.Reader, format export.Format) error {
	p := &printer{format: format}
	visit := p.print
	if slices.ContainsFunc(r.Inputs, func(in *trace.Input) bool { return in.Live }) {
		visit = p.printSoon
	}
	damage, err := readAll(r, visit)
	if err = cmp.Or(err, p.flushNow()); err != nil {
		return err
	}
	if lost, byCause := totalLoss(r); lost > 0 {
		warn("events were lost: %s", accounts(p.summary.Delivered(), lost, byCause))
	}
	return reportDamage(damage)
}

// A printer writes standard output in large pieces.
type printer struct {
	format  export.Format
	summary analysis.Summary

	mu      sync.Mutex // needed only with printSoon
	pending []byte
	err     error
}

func (p *printer) print(e *event.Event) error {
	const piece = 60 << 10
	p.summary.Add(e)
	if p.pending = p.format.Append(p.pending, e); len(p.pending) >= piece {
		p.flush()
	}
	return p.err
}

// printSoon does not leave a live event waiting for the next.
func (p *printer) printSoon(e *event.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending) == 0 {
		time.AfterFunc(2*time.Millisecond, func() { _ = p.flushNow() })
	}
	return p.print(e)
}

func (p *printer) flushNow() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush()
	return p.err
}

func (p *printer) flush() {
	if len(p.pending) > 0 && p.err == nil {
		_, p.err = os.Stdout.Write(p.pending)
	}
	p.pending = p.pending[:0]
}

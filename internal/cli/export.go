package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/trace"
)

// An exporter takes every event, and is then finished once, unless Add has failed.
type exporter interface {
	Add(*event.Event) error
	Finish() error
}

// An exportFormat is a row of the table in exportFormats.
type exportFormat struct {
	name, purpose string
	suffixes      []string       // of the names that imply it
	flags         *pflag.FlagSet // that only it and its like take, or nil
	binary        bool
	start         func(*exportJob) (exporter, error)
}

// An exportJob is what a format has to work with.
type exportJob struct {
	reader *trace.Reader
	paths  []string
	output string // as given, and perhaps ""
	force  bool

	binary bool
	file   *exportFile // once it has been created
}

func exportCommand() *cobra.Command {
	var reading readFlags
	var job exportJob
	var name string
	formats := exportFormats()
	cmd := &cobra.Command{
		Use:   "export [--format FORMAT] -o OUT [flags] FILE...",
		Short: "Convert traces for other tools",
		Long:  "Convert traces for other tools. Without --format, the name of OUT decides.\n\n" + listFormats(formats) + readHelp,
		Example: `  etw export -o trace.pftrace trace.etl
  etw export -o app.speedscope.json app.nettrace
  etw export --format folded --stacks wait -o - trace.etl`,
		Args: needs(1, -1, "a file"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			format, err := chooseFormat(formats, name, job.output)
			if err != nil {
				return err
			}
			if err := cmp.Or(checkFlags(formats, format, cmd.Flags()), checkNotAnInput(job.output, paths)); err != nil {
				return err
			}
			if job.reader, err = reading.open(fileSources(paths)); err != nil {
				return err
			}
			defer job.reader.Close()
			job.paths, job.binary = paths, format.binary
			return job.run(format)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&name, "format", "", "`FORMAT` is one of those above")
	flags.StringVarP(&job.output, "output", "o", "", "write to `OUT`; - is standard output")
	flags.BoolVar(&job.force, "force", false, "replace the file if it exists")
	for _, format := range formats {
		flags.AddFlagSet(format.flags)
	}
	reading.add(flags)
	return cmd
}

func listFormats(formats []exportFormat) string {
	var list strings.Builder
	for _, f := range formats {
		fmt.Fprintf(&list, "  %-12s%s", f.name, f.purpose)
		if len(f.suffixes) > 0 {
			fmt.Fprintf(&list, " (%s)", strings.Join(f.suffixes, ", "))
		}
		list.WriteByte('\n')
	}
	return list.String()
}

// chooseFormat goes by the name if there is one, or else by the longest suffix that the output has.
func chooseFormat(formats []exportFormat, name, output string) (chosen *exportFormat, _ error) {
	var names []string
	longest, output := 0, strings.ToLower(output)
	for i, f := range formats {
		if names = append(names, f.name); f.name == name {
			return &formats[i], nil
		}
		for _, suffix := range f.suffixes {
			if len(suffix) > longest && (strings.HasSuffix(output, suffix) || strings.HasSuffix(output, suffix+".gz")) {
				chosen, longest = &formats[i], len(suffix)
			}
		}
	}
	switch {
	case name != "":
		return nil, usageError("--format is one of %s, not %q", strings.Join(names, ", "), name)
	case chosen == nil:
		return nil, usageError("export needs --format, which is one of %s", strings.Join(names, ", "))
	}
	return chosen, nil
}

// checkFlags refuses those of other formats.
func checkFlags(formats []exportFormat, chosen *exportFormat, given *pflag.FlagSet) (err error) {
	given.Visit(func(flag *pflag.Flag) {
		takes := func(f exportFormat) bool { return f.flags != nil && f.flags.Lookup(flag.Name) != nil }
		if !takes(*chosen) && slices.ContainsFunc(formats, takes) {
			err = usageError("--%s is not for the format %s", flag.Name, chosen.name)
		}
	})
	return err
}

// create is for a format that writes one stream. The job closes it.
func (j *exportJob) create() (_ io.Writer, err error) {
	switch {
	case j.output == "":
		return nil, usageError("export needs -o FILE, or -o - for standard output")
	case j.output == "-" && j.binary && isTerminal(os.Stdout):
		return nil, usageError("this format is not text: give -o FILE, or redirect standard output")
	}
	if j.file, err = createExportFile(j.output, j.force, !j.binary); err != nil {
		return nil, err
	}
	return j.file, nil
}

func (j *exportJob) run(format *exportFormat) error {
	// Ctrl-C leaves a good export of what has been read.
	var interrupted atomic.Bool
	defer onInterrupt(func() { interrupted.Store(true); _ = j.reader.Close() })()
	var damage []error
	to, err := format.start(j)
	if err == nil {
		damage, err = readAll(j.reader, j.output != "-" || !isTerminal(os.Stdout), to.Add)
	}
	if err == nil {
		err = to.Finish()
	}
	if j.file != nil {
		err = j.file.close(err)
	}
	if lost, byCause := totalLoss(j.reader); lost > 0 {
		warn("the trace lost %s%s", plural(lost, "event"), causes(byCause))
	}
	if err == nil && interrupted.Load() {
		err = errors.New("interrupted: the export has only the first part of the trace")
	}
	if err != nil && len(damage) > 0 {
		_ = reportDamage(damage)
		return exit{statusDamaged, err}
	}
	return cmp.Or(err, reportDamage(damage))
}

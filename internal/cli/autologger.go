package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etw/etw/controller"
	"github.com/etw/etw/internal/autologger"
	"github.com/etw/etw/internal/control"
	"github.com/etw/etw/internal/host"
)

func autologgerCommand() *cobra.Command {
	var root autologger.Root
	cmd := &cobra.Command{
		Use:   "autologger",
		Short: "Add, list and remove sessions that start with the machine",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar((*string)(&root), "root", "/", "work on the system whose files are under `DIR`")
	cmd.AddCommand(autologgerAddCommand(&root), autologgerListCommand(&root), &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a boot session. Its traces stay",
		Args:  needsName,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := root.Remove(args[0]); err != nil {
				return needsRoot(err)
			}
			say("boot session %s will not start again", args[0])
			return nil
		},
	}, &cobra.Command{
		Use:   "run NAME",
		Short: "Run a boot session now, as its unit does",
		Args:  needsName,
		RunE:  func(_ *cobra.Command, args []string) error { return runAtBoot(root, args[0]) },
	})
	return cmd
}

func needsRoot(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; boot sessions are root's", err)
	}
	return err
}

// As on Windows, a boot session that is forgotten must not fill the disk.
const (
	bootFileSize = 100 << 20
	bootFiles    = 5
)

func autologgerAddCommand(root *autologger.Root) *cobra.Command {
	var config controller.Config
	var d autologger.Definition
	cmd := &cobra.Command{
		Use:   "add NAME [flags]",
		Short: "Define a session that starts at every boot",
		Long: "Define a session that starts at every boot, before any ordinary service, and install\n" +
			"its systemd unit. Each boot gets a numbered file.\n" + specHelp,
		Example: `  etw autologger add boot -k PROC_THREAD+CSWITCH -p kernel/initcall
  etw autologger add shop -p 'Acme-*' --mode circular --max-size 20MB --max-files 3`,
		Args: needsName,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			d.Name, d.MaxFiles = args[0], cmp.Or(config.MaxFiles, bootFiles)
			if d.File, err = filepath.Abs(cmp.Or(config.File, autologger.DefaultFile(d.Name))); err != nil {
				return err
			}
			return addAutologger(*root, d, config.Force)
		},
	}
	flags := cmd.Flags()
	addSessionFlags(flags, &config)
	for _, refused := range []string{"pid", "cgroup", "rotate-every"} {
		flags.Lookup(refused).Hidden = true
	}
	for name, usage := range map[string]string{
		"output":    "write to `FILE`, with a number for each boot (default " + autologger.DefaultFile("name") + ")",
		"force":     "replace the boot session if it exists",
		"mode":      "`MODE` is sequential (the default) or circular",
		"max-size":  "the size at which a boot's file stops or wraps; 0 for none (default 100MB)",
		"max-files": fmt.Sprintf("keep only the files of the last `N` boots (default %d)", bootFiles),
	} {
		flags.Lookup(name).Usage = usage
	}
	flags.VisitAll(func(f *pflag.Flag) {
		if !slices.Contains([]string{"output", "force", "max-files"}, f.Name) {
			f.Value = keptFlag{f.Value, f.Name, &d.Flags}
		}
	})
	return cmd
}

// A keptFlag also keeps what it is given, as text.
type keptFlag struct {
	pflag.Value
	name string
	kept *[]string
}

func (f keptFlag) Set(text string) error {
	*f.kept = append(*f.kept, "--"+f.name+"="+text)
	return f.Value.Set(text)
}

// String keeps help from showing a zero as a default.
func (keptFlag) String() string { return "" }

func bootConfig(d *autologger.Definition) (control.Config, error) {
	config := controller.Config{MaxSize: bootFileSize}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	addSessionFlags(flags, &config)
	err := flags.Parse(d.Flags)
	switch config.Name, config.File = d.Name, d.File; {
	case err != nil:
	case d.Name == "":
		err = usageError("a session's name cannot be empty")
	case d.MaxFiles < 1:
		err = usageError("--max-files is at least 1")
	case len(config.PIDs) > 0 || config.Cgroup != "":
		err = usageError("no process or cgroup exists when a boot session starts; a SPEC can have exe=NAME")
	case !slices.Contains([]string{"", controller.Sequential, controller.Circular}, strings.ToLower(config.Mode)):
		err = usageError("a boot session has one file for each boot, so its mode is sequential or circular")
	}
	return control.Config(config), err
}

func addAutologger(root autologger.Root, d autologger.Definition, replace bool) error {
	config, err := bootConfig(&d)
	if err != nil {
		return err
	}
	tracepoints, err := host.PlanBoot(config)
	if err != nil {
		return err
	}
	if len(config.Providers)+len(config.StopOn)+len(tracepoints) == 0 {
		return usageError("say what to trace: -p SPEC or -k FLAGS")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if top, _ := filepath.Abs(string(root)); strings.HasPrefix(program, top+"/") {
		program = program[len(top):]
	}
	if err := root.Add(d, program, replace); err != nil {
		return needsRoot(err)
	}
	say("boot session %s will start at the next boot, as %s, and write to %s with a number", d.Name, autologger.UnitName(d.Name), d.File)
	if _, err := os.Stat(root.Path(program)); err != nil || strings.HasPrefix(program, "/tmp/") {
		warn("the unit runs %s, which must be there at boot", program)
	}
	if len(tracepoints) > 0 {
		say("for kernel events from before then, add this to the kernel's command line:")
		fmt.Println(kernelCommandLine(tracepoints))
	}
	return nil
}

func kernelCommandLine(tracepoints []string) string {
	if len(tracepoints) == 0 {
		return ""
	}
	// With no clock named, a kernel that finds its own unstable changes it, and empties the buffer.
	return "trace_event=" + strings.Join(tracepoints, ",") + " trace_buf_size=16M trace_clock=global trace_options=nooverwrite"
}

func autologgerListCommand(root *autologger.Root) *cobra.Command {
	type entry struct {
		autologger.Definition
		Unit              string   `json:"unit"`
		Enabled           bool     `json:"enabled"`
		Files             []string `json:"files"`
		KernelCommandLine string   `json:"kernel_command_line,omitempty"`
	}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the boot sessions and their traces",
		Args:  needs(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			definitions, unreadable := root.List()
			all, t := []entry{}, newTable()
			t.row("NAME", "ENABLED", "FILES", "NEWEST", "FLAGS")
			for _, d := range definitions {
				config, _ := bootConfig(&d) // running it says what is wrong
				tracepoints, _ := host.PlanBoot(config)
				e := entry{d, autologger.UnitName(d.Name), root.Enabled(d.Name), append([]string{}, root.Files(&d)...), kernelCommandLine(tracepoints)}
				all = append(all, e)
				t.row(d.Name, e.Enabled, fmt.Sprint(len(e.Files), " of ", d.MaxFiles), append([]string{"-"}, e.Files...)[len(e.Files)], strings.Join(d.Flags, " "))
			}
			switch {
			case asJSON:
				return errors.Join(printJSON(all), unreadable)
			case len(all) > 0:
				return errors.Join(t.Flush(), unreadable)
			case unreadable == nil:
				say("there is no boot session")
			}
			return unreadable
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func runAtBoot(root autologger.Root, name string) error {
	d, err := root.Get(name)
	if err != nil {
		return err
	}
	config, err := bootConfig(&d)
	if err == nil {
		config.File, err = root.NextFile(&d)
	}
	if err != nil {
		return needsRoot(err)
	}
	shown := warner{}
	stats, err := host.RunAtBoot(config, func(stats control.Stats) {
		if err := root.Prune(&d); err != nil {
			warn("%v", err)
		}
		shown.show(stats.Warnings...)
		say("session %s is recording to %s", stats.Name, stats.File)
	})
	if stats.Name != "" {
		shown.showFinal(controller.Stats(stats))
		say("the session stopped: %s", stats.StopReason)
		say("%s", outcome(controller.Stats(stats)))
	}
	return err
}

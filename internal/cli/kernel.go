package cli

import (
	"github.com/spf13/pflag"

	"github.com/etw/etw/controller"
)

const kernelHelp = `

-k takes xperf's flags and groups, joined by +: PROC_THREAD, LOADER, PROFILE, CSWITCH,
DISPATCHER, SYSCALL, DISK_IO, FILE_IO, HARD_FAULTS, ALL_FAULTS, NETWORKTRACE, VIRT_ALLOC,
INTERRUPT, DPC; Base, Latency, DiagEasy, FileIO, Network, SysProf. Any tracepoint is a
provider too: -p kernel/sched, -p kernel/sched/sched_switch.`

func addKernelFlags(flags *pflag.FlagSet, c *controller.Config) {
	flags.VarP(listFlag{&c.Kernel}, "kernel", "k", "enable the kernel's `FLAGS`, such as PROC_THREAD+LOADER+PROFILE")
	flags.Var(listFlag{&c.Stackwalk}, "stackwalk", "give stacks to the kernel's `EVENTS`, such as Profile+CSwitch, all or none (default Profile)")
	flags.IntVar(&c.SampleRate, "sample-rate", 0, "PROFILE takes `N` samples a second on each processor (default 1000)")
}

// listFlag joins the values of a flag that repeats with +.
type listFlag struct{ list *string }

func (f listFlag) Type() string   { return "LIST" }
func (f listFlag) String() string { return "" }

func (f listFlag) Set(text string) error {
	if *f.list != "" {
		text = *f.list + "+" + text
	}
	*f.list = text
	return nil
}

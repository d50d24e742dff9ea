package cli

import "github.com/spf13/cobra"

func dotnetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dotnet",
		Short: "List .NET processes, show their counters, and dump their heaps",
		Long: `List .NET processes, show their counters, and dump their heaps.

Their events need no command of their own: record, watch and start take the
runtime's providers, and any EventSource, like other providers.`,
		Example: "  etw dotnet ps\n  etw watch -p Microsoft-Windows-DotNETRuntime:Exception --pid 1234",
		Args:    needs(0, 0, ""),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(dotnetPSCommand(), keeperCommand(), dotnetCountersCommand(), dotnetGCDumpCommand())
	return cmd
}

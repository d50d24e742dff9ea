package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etw/etw/controller"
	"github.com/etw/etw/internal/safetext"
)

func stopCommand() *cobra.Command {
	var asJSON bool
	cmd := sessionCommand("stop", "Stop a session, and return once its file is complete", func(s *controller.Session) error {
		stats, err := s.Stop()
		if stats.Name == "" {
			return err
		}
		warner{}.showFinal(stats)
		if asJSON {
			return errors.Join(printJSON(withLists(stats)), err)
		}
		fmt.Println(safetext.Line(outcome(stats)))
		return err
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the final statistics as JSON")
	return cmd
}

//go:build !linux

package cli

import (
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/etw/etw/controller"
)

func keeperCommand() *cobra.Command { return &cobra.Command{Use: "keep-gate", Hidden: true} }

func awaitRuntimes(*exec.Cmd, *controller.Config) (done func()) { return func() {} }

func (*foreground) recordNettrace(*cobra.Command, []string) error {
	return errors.New("recording a .NET process needs Linux")
}

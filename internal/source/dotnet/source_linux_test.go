package dotnet

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/rendezvous"
	"github.com/etw/etw/internal/source/program"
	"github.com/etw/etw/internal/testenv"
)

func TestAttachingWhileSourceIsConstructedDoesNotDeadlock(t *testing.T) {
	host, assembly := testenv.CSharp(t, "test/testdata/dotnet/Eager.cs", 8)
	planner := &Planner{Registered: func(int, rendezvous.Provider) {}, Warn: func(err error) { t.Error(err) }}
	for delay := 0; delay < 40 && !t.Failed(); delay += 4 {
		cmd := exec.CommandContext(t.Context(), host, assembly, fmt.Sprint(delay))
		cmd.Env = slices.Concat(os.Environ(), testenv.DotnetEnv, []string{"TMPDIR=" + t.TempDir()})
		input, inputErr := cmd.StdinPipe()
		output, outputErr := cmd.StdoutPipe()
		if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		_, _ = bufio.NewReader(output).ReadString('\n')

		s := New(Options{Planner: planner, Inspect: func([]uint32) program.Inspector { return nil }})
		rules := []rendezvous.Rule{{Spec: etw.Spec{Provider: runtimeProvider}}, {Spec: etw.Spec{Provider: "Managed-Eager"}}}
		_ = s.Apply(&rendezvous.Config{ID: "test", PIDs: []int{cmd.Process.Pid}, RingSize: 1 << 20, Rules: rules})
		if s.Processes() != 1 {
			t.Errorf("not attached, %d ms before the source is made", delay)
		}
		s.Close(nil)
		if _ = input.Close(); !t.Failed() && cmd.Wait() != nil {
			t.Errorf("it ended with %v", cmd.ProcessState)
		}
	}
}

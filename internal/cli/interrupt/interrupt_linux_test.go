package interrupt

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"
)

func TestNohupIsRespected(t *testing.T) {
	signal.Ignore(syscall.SIGHUP)
	if got := Terminations(); !slices.Equal(got, []os.Signal{syscall.SIGTERM}) {
		t.Errorf("got %v", got)
	}
}

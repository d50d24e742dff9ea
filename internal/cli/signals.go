package cli

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// notifyUnlessIgnored respects nohup. A shell also has background jobs ignore
// SIGINT, but a script that sends one means it.
func notifyUnlessIgnored(signals chan<- os.Signal) {
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// onInterrupt calls f at the first signal to end, and leaves later ones their effect.
func onInterrupt(f func()) (cancel func()) {
	signals, cancelled := make(chan os.Signal, 1), make(chan struct{})
	notifyUnlessIgnored(signals)
	go func() {
		select {
		case <-signals:
			signal.Stop(signals)
			f()
		case <-cancelled:
			signal.Stop(signals)
		}
	}()
	return func() { close(cancelled) }
}

// allEnded is closed when none of the processes runs; never, if there are none.
func allEnded(pids []int) <-chan struct{} {
	ended := make(chan struct{})
	if len(pids) > 0 {
		go func() {
			for slices.ContainsFunc(pids, isRunning) {
				time.Sleep(50 * time.Millisecond)
			}
			close(ended)
		}()
	}
	return ended
}

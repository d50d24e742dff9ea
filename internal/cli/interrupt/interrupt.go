// Package interrupt knows the signals that ask a command to end.
package interrupt

import (
	"os"
	"os/signal"
	"syscall"
)

// Notify respects nohup. A shell also has background jobs ignore
// SIGINT, but a script that sends one means it.
func Notify(signals chan<- os.Signal) {
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// On calls f at the first signal to end, and leaves later ones their effect.
func On(f func()) (cancel func()) {
	signals, cancelled := make(chan os.Signal, 1), make(chan struct{})
	Notify(signals)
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

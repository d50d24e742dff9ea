package host

import (
	"github.com/etw/etw/internal/rendezvous"
	"github.com/etw/etw/internal/session"
	"github.com/etw/etw/internal/symbolize"
)

// A feed is a source other than the programs that write to shared memory.
type feed interface {
	session.Source
	// Apply returns once the config's rules, processes and pause are in effect. It is
	// called at the start, after each change, and with no rules before the session stops.
	// Only the first call's error ends the session; one after a change goes to the controller.
	Apply(*rendezvous.Config) error
}

// feedParts are what a host lends its feeds.
type feedParts struct {
	earliest int64           // the session's first stamp
	rebase   int64           // what its stamps add to the monotonic clock
	wake     chan<- struct{} // there is much to collect; never wait on it
	namer    *symbolize.Namer
}

// openFeeds makes feeds that do nothing until they are applied.
func (h *Host) openFeeds(parts feedParts) {
	h.feeds = append(h.dotnetFeeds(parts), h.kernelFeeds(parts)...)
}

func (h *Host) applyFeeds(wanted *rendezvous.Config) error {
	for _, f := range h.feeds {
		if err := f.Apply(wanted); err != nil {
			return err
		}
	}
	return nil
}

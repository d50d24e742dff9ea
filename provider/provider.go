// Package provider writes events.
//
// Declare a provider and its events once, usually as package variables:
//
//	var shop = provider.Register("Acme-Shop")
//	var placed = provider.NewEvent[Order](shop, "OrderPlaced", etw.Descriptor{Level: etw.LevelInfo})
//
// Writing an event costs one test until a session enables it, which can happen at
// any time. Nothing here fails or panics, and everything is safe for concurrent use.
// Sessions run on Linux; elsewhere providers are never enabled.
//
// The first Register starts a goroutine that waits for sessions, so Go no longer
// reports "all goroutines are asleep". ETW_DISABLE=1 does without it.
package provider

import (
	"fmt"
	"maps"
	"strings"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/selection"
)

// A Provider is a named source of events.
type Provider struct {
	identity  selection.Provider
	callbacks callbacks
	registration
}

// Register makes a provider known to sessions. Those that already want it have it
// enabled when Register returns.
func Register(name string, options ...Option) *Provider {
	name = withoutNUL(name)
	p := &Provider{identity: selection.Provider{Name: name, GUID: etw.ProviderGUID(name)}}
	for _, option := range options {
		if option.provider != nil {
			option.provider(p)
		}
	}
	p.register()
	return p
}

// Close disables the provider for good. It is optional: no event is lost without it.
func (p *Provider) Close() { p.unregister() }

// GUID returns the provider's GUID.
func (p *Provider) GUID() etw.GUID { return p.identity.GUID }

// An Option changes a declaration. One that does not apply is ignored.
type Option struct{ provider func(*Provider) }

// WithGUID gives a provider another GUID than the one its name hashes to.
func WithGUID(guid etw.GUID) Option {
	return Option{func(p *Provider) { p.identity.GUID = guid }}
}

// WithKeywords names a provider's keywords, for use in specs and listings.
func WithKeywords(names map[string]etw.Keywords) Option {
	return Option{func(p *Provider) { p.identity.Keywords = maps.Clone(names) }}
}

// WithCallback has f called when a session enables the provider, changes, leaves or
// asks for its state. Calls come one at a time on another goroutine. Whoever caused
// one, Register included, waits for it for up to a second. f may write events.
func WithCallback(f func(Enablement)) Option {
	return Option{func(p *Provider) { p.callbacks.f = f }}
}

// withoutNUL makes a name fit for metadata, where a NUL would end it.
func withoutNUL(name string) string { return strings.ReplaceAll(name, "\x00", "") }

// complain reports a mistake in the program, which is not a reason to end it.
func complain(format string, args ...any) { toStderr(fmt.Appendf(nil, "etw: "+format+"\n", args...)) }

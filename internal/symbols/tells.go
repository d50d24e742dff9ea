package symbols

import "github.com/etw/etw/internal/event"

// Tells reports whether a Table has anything to learn from events of the type.
func Tells(t *event.Type) bool { return roleOf(t) != none }

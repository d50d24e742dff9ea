package stacks

import "github.com/etw/etw/internal/event"

// NameAddress names an address that is in one of an event's fields. The frames must not be changed.
func (j *Joiner) NameAddress(address uint64, pid int, time int64) []event.Frame {
	if !j.surveyed {
		j.survey()
	}
	j.addresses = append(j.addresses[:0], address)
	return j.names.Name(j.addresses, pid, time)
}

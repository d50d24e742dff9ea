package trace

import "github.com/etw/etw/internal/event"

// Range returns a selection's times in Unix nanoseconds, for those who must see every event.
func (r *Reader) Range(s Selection) (from, to int64, err error) {
	var f Filter
	err = f.setRange(s, r.Start())
	return f.From, f.To, err
}

// Processes looks ahead for the names of processes, which some files give only at their end.
func (r *Reader) Processes() *event.Processes { return r.surveyProcesses() }

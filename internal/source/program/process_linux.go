package program

import (
	"sync/atomic"

	"github.com/etw/etw/internal/format/etl/etlwrite"
	"github.com/etw/etw/internal/loss"
	"github.com/etw/etw/internal/rendezvous"
	"github.com/etw/etw/internal/ring"
	"github.com/etw/etw/internal/session"
	"github.com/etw/etw/internal/wintype"
)

// A process is one program's shared memory, which outlives it until it is drained.
type process struct {
	pid, uid uint32
	shift    int64 // from its stamps to the session's
	reader   *ring.Reader
	lanes    []lane
	types    []*recordType // by ring.Type
	inspect  func(stages []uint32) Inspector
	gone     atomic.Bool
}

type recordType struct {
	template etlwrite.Template
	inspect  Inspector
}

func (s *Source) attach(peer rendezvous.Peer, m *rendezvous.Message, fd int) (*process, error) {
	shift := s.Rebase + rendezvous.ClockOffset() - m.ClockOffset
	geometry := ring.Geometry{Lanes: m.Lanes, Chunks: m.Chunks}
	reader, err := ring.Attach(fd, geometry, s.Earliest-shift, func() int64 { return s.clock() - shift })
	if err != nil {
		return nil, err
	}
	p := &process{pid: uint32(peer.PID), uid: uint32(peer.UID), shift: shift, reader: reader, inspect: s.Inspect}
	for i := range reader.Lanes {
		p.lanes = append(p.lanes, lane{&reader.Lanes[i], p})
	}
	return p, nil
}

func (p *process) poll(now int64, out *session.Output, streams []session.Stream) (_ []session.Stream, complete int64) {
	complete = now
	for i := range p.lanes {
		l := &p.lanes[i]
		if complete = min(complete, l.Poll(now-p.shift)+p.shift); l.Ready() {
			streams = append(streams, l)
		}
	}
	p.report(out, p.reader.TakeLost())
	return streams, complete
}

func (p *process) close(out *session.Output) { p.report(out, p.reader.Close()) }

func (p *process) report(out *session.Output, lost loss.Counts) {
	for cause, count := range lost.All {
		out.Lose(p.pid, cause, count)
	}
}

// learn returns nil if the catalog has no sound description of the type.
func (p *process) learn(t ring.Type) *recordType {
	d, ok := p.reader.Describe(t)
	if !ok {
		return nil
	}
	var sid []byte
	if d.SID {
		sid = wintype.UnixSID(p.uid)
	}
	learned := &recordType{template: etlwrite.NewTemplate(d.Identity, p.pid, sid, d.Traits, d.Metadata)}
	if len(d.Stages) > 0 {
		learned.inspect = p.inspect(d.Stages)
	}
	if missing := int(t) + 1 - len(p.types); missing > 0 {
		p.types = append(p.types, make([]*recordType, missing)...)
	}
	p.types[t] = learned
	return learned
}

// A lane is a session.Stream.
type lane struct {
	*ring.LaneReader
	process *process
}

// Drain expands compact records to ETL ones.
func (l *lane) Drain(until int64, out *session.Output) int64 {
	r, p := l.LaneReader, l.process
	var parts etlwrite.Extras
	for r.Ready() {
		stamp := r.Stamp + p.shift
		if stamp > until {
			return stamp
		}
		var t *recordType
		if int(r.Type()) < len(p.types) {
			t = p.types[r.Type()]
		}
		if t == nil {
			t = p.learn(r.Type())
		}
		payload, extras, sound := r.Data, (*etlwrite.Extras)(nil), t != nil
		if flags := r.Flags(); flags != 0 && sound {
			parts.Activity, parts.Related, payload, parts.Stack, sound = flags.Split(payload)
			extras = &parts
		}
		if !sound {
			l.discard(out, faultOf(r.Type()))
			continue
		}

		size := t.template.Size(len(payload), extras)
		record, cause := out.Reserve(stamp, size)
		if record == nil {
			l.discard(out, cause)
			continue
		}
		t.template.Put(record, stamp, r.ThreadID(), payload, extras)
		switch {
		case !r.Advance():
		case t.inspect == nil:
			out.Commit(stamp, size)
		default:
			if keep, then := t.inspect(record); keep {
				if out.Commit(stamp, size); then != nil {
					then(out)
				}
			}
		}
	}
	return session.Exhausted
}

func faultOf(t ring.Type) loss.Cause {
	if t == ring.NoType {
		return loss.NoSchema
	}
	return loss.Corrupt
}

func (l *lane) discard(out *session.Output, cause loss.Cause) {
	if l.Advance() {
		out.Lose(l.process.pid, cause, 1)
	}
}

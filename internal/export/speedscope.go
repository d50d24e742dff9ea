package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/safetext"
)

type speedscopeFrame struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
}

type speedscopeProfile struct {
	Type    string  `json:"type"`
	Name    string  `json:"name"`
	Unit    string  `json:"unit"`
	Start   int64   `json:"startValue"`
	End     int64   `json:"endValue"`
	Samples [][]int `json:"samples"`
	Weights []int64 `json:"weights"`
}

type speedscope struct {
	*Profile
	numbers numbering[speedscopeFrame]
	shared  []speedscopeFrame
}

// WriteSpeedscope writes a profile of the whole trace, and one for each thread, the heaviest first.
func (p *Profile) WriteSpeedscope(w io.Writer) error {
	s := &speedscope{Profile: p, numbers: numbering[speedscopeFrame]{}}
	whole := s.newProfile("All threads: " + p.caption())
	profiles, byThread := []*speedscopeProfile{whole}, map[threadID]*speedscopeProfile{}
	for _, t := range p.totals() {
		thread := byThread[t.threadID]
		if thread == nil {
			thread = s.newProfile(p.threadLabel(t.threadID))
			profiles, byThread[t.threadID] = append(profiles, thread), thread
		}
		stack := []int{s.index(&event.Frame{Function: p.processLabel(t.pid)})}
		for _, frame := range slices.Backward(t.frames()) {
			stack = append(stack, s.index(&frame))
		}
		whole.add(stack, p.weight(t))
		thread.add(stack[1:], p.weight(t))
	}
	slices.SortStableFunc(profiles, func(a, b *speedscopeProfile) int { return cmp.Compare(b.End, a.End) })

	const head = `{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"etw","name":%s,"activeProfileIndex":0,"shared":{"frames":%s},"profiles":`
	frames, _ := json.Marshal(s.shared) // of strings alone
	_, err := fmt.Fprintf(w, head, safetext.AppendQuoted(nil, p.reader.Inputs[0].Name), frames)
	before := "["
	for _, profile := range profiles {
		profile.sort()
		text, _ := json.Marshal(profile)
		if err == nil {
			_, err = fmt.Fprintf(w, "%s\n%s", before, text)
		}
		before = ","
	}
	if err == nil {
		_, err = io.WriteString(w, "]}\n")
	}
	return err
}

func (s *speedscope) newProfile(name string) *speedscopeProfile {
	profile := &speedscopeProfile{Type: "sampled", Name: safetext.Line(name), Unit: "none"}
	if s.isTime() {
		profile.Unit = "nanoseconds"
	}
	return profile
}

func (s *speedscope) index(f *event.Frame) int {
	frame := speedscopeFrame{facts.FrameName(f), cmp.Or(f.File, f.Module)}
	number, isNew := s.numbers.of(frame)
	if isNew {
		s.shared = append(s.shared, speedscopeFrame{safetext.Line(frame.Name), safetext.Line(frame.File)})
	}
	return number - 1
}

func (p *speedscopeProfile) add(stack []int, weight int64) {
	p.Samples, p.Weights, p.End = append(p.Samples, stack), append(p.Weights, weight), p.End+weight
}

// sort brings like stacks together and joins equal ones, so that speedscope's first view is a flame graph.
func (p *speedscopeProfile) sort() {
	samples, weights, order := p.Samples, p.Weights, make([]int, len(p.Samples))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(samples[a], samples[b]) })
	p.Samples, p.Weights, p.End = nil, nil, 0
	for _, i := range order {
		if last := len(p.Samples) - 1; last >= 0 && slices.Equal(p.Samples[last], samples[i]) {
			p.Weights[last] += weights[i]
			p.End += weights[i]
		} else {
			p.add(samples[i], weights[i])
		}
	}
}

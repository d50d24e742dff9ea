package symbolize

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Mapping is a range of executable memory. Its file is known by a build id, or by
// device and inode.
type Mapping struct {
	Start, End, Offset uint64
	Path               string
	BuildID            []byte
	Device, Inode      uint64
}

type mapping struct {
	Mapping
	at       time.Time // when it was there
	claimed  bool      // only the program says so
	claimant uint32    // its user
	image    *image    // nil until an address needs it
}

const (
	deleted = " (deleted)"
	vdso    = "[vdso]"
)

func (m *Mapping) file() string { return strings.TrimSuffix(m.Path, deleted) }

func (m *Mapping) module() string { return path.Base(m.file()) }

// isBinary reports whether the code may be an ELF file's, rather than generated.
func (m *Mapping) isBinary() bool {
	if m.Start >= kernelFrom || m.Path == vdso {
		return true
	}
	file := m.file()
	anonymous := !strings.HasPrefix(file, "/") || strings.HasPrefix(file, "//") || file == "/dev/zero"
	return !anonymous && !strings.HasPrefix(file, "/memfd:doublemapper") && !strings.HasSuffix(file, ".dll") // those are .NET's
}

// continues reports whether two mappings would put the same code at the same addresses.
func (m *Mapping) continues(other *Mapping) bool {
	switch {
	case !m.isBinary() || !other.isBinary():
		return m.isBinary() == other.isBinary()
	case m.Start-m.Offset != other.Start-other.Offset:
		return false
	case len(m.BuildID) > 0 && len(other.BuildID) > 0:
		return sameBuildID(m.BuildID, other.BuildID)
	case m.Inode != 0 && other.Inode != 0 && m.Inode != other.Inode:
		return false
	}
	return m.file() == other.file()
}

func (m *mapping) part(start, end uint64) *mapping {
	part := *m
	part.Start, part.End, part.Offset = start, end, m.Offset+start-m.Start
	return &part
}

// parseMaps gives the executable mappings in the text of /proc/PID/maps.
func parseMaps(text []byte) iter.Seq[Mapping] {
	return func(yield func(Mapping) bool) {
		for line := range bytes.Lines(text) {
			if _, rest, _ := bytes.Cut(line, []byte(" ")); len(rest) < 4 || rest[2] != 'x' {
				continue
			}
			if m, ok := parseMapping(strings.TrimSuffix(string(line), "\n")); ok && !yield(m) {
				return
			}
		}
	}
}

func parseMapping(line string) (m Mapping, ok bool) {
	ok = true
	number := func(separator string, base int) uint64 {
		var text string
		text, line, _ = strings.Cut(line, separator)
		value, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return value
	}
	m.Start, m.End = number("-", 16), number(" ", 16)
	_, line, _ = strings.Cut(line, " ")
	m.Offset = number(" ", 16)
	m.Device = unix.Mkdev(uint32(number(":", 16)), uint32(number(" ", 16)))
	m.Inode = number(" ", 10)
	m.Path = strings.TrimLeft(line, " ")
	return m, ok && m.End <= kernelFrom && len(m.Path) <= unix.PathMax
}

// A backoff spaces out a search that keeps finding nothing.
type backoff struct{ next, pause int64 }

func (b *backoff) note(now int64, fruitful bool) {
	if b.pause = min(max(2*b.pause, int64(time.Millisecond)), int64(10*time.Second)); fruitful {
		b.pause = 0
	}
	b.next = now + b.pause
}

// A survey is one reading of a process's maps, for those that no source has told of. The
// process can make that slow.
type survey struct {
	task
	at    time.Time
	found []Mapping
}

// survey reports whether it found anything in time.
func (n *Namer) survey(p *process, stamp int64) bool {
	if p.survey != nil || p.until != alive || int32(p.pid) <= 0 || stamp < p.maps.next {
		return false
	}
	s, pid := &survey{at: time.Now()}, p.pid
	p.survey = s
	s.start(func() {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
		s.found = slices.Collect(parseMaps(text))
	})
	n.patience.await(s.done)
	return n.takeSurvey(p)
}

func (n *Namer) takeSurvey(p *process) (found bool) {
	if p.survey == nil || !p.survey.isDone() {
		return false
	}
	for _, m := range p.survey.found {
		if p.mappingAt(m.Start) == nil && p.mappingAt(m.End-1) == nil {
			n.add(p, &mapping{Mapping: m, at: p.survey.at})
			found = true
		}
	}
	p.survey = nil
	p.maps.note(n.clock(), found)
	return found
}

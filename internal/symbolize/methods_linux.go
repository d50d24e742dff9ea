package symbolize

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Method is code that a runtime generated.
type Method struct {
	Start, Size  uint64
	Module, Name string
}

type timedMethod struct {
	Method
	since int64
}

// methods are listed under each page that they touch, oldest first.
type methods struct {
	pages map[uint64][]*timedMethod
	size  int
}

const (
	pageShift      = 12
	maxMethodSize  = 16 << 20
	maxMethodsSize = 64 << 20
)

// Method takes code that has been there since a stamp, or 0 for all along. It may come
// after the stacks that it is in.
func (n *Namer) Method(pid uint32, since int64, m Method) {
	p := n.processAt(pid, math.MaxInt64)
	if p.methods.add(m, since) {
		n.unname(p, m.Start+1, m.Start+m.Size+1)
	}
	p.learned = true
}

// add reports whether the method took the place of another.
func (ms *methods) add(m Method, since int64) (replaced bool) {
	if m.Size == 0 || m.Size > maxMethodSize || m.Start >= kernelFrom {
		return false
	}
	if ms.pages == nil || ms.size > maxMethodsSize {
		*ms = methods{pages: map[uint64][]*timedMethod{}}
	}
	if slices.ContainsFunc(ms.pages[m.Start>>pageShift], func(old *timedMethod) bool { return old.Method == m }) {
		return false
	}
	added := &timedMethod{m, since}
	ms.size += len(m.Name) + 64
	for page := m.Start >> pageShift; page <= (m.Start+m.Size-1)>>pageShift; page++ {
		ms.pages[page] = append(slices.DeleteFunc(ms.pages[page], func(old *timedMethod) bool {
			overlaps := old.Start < m.Start+m.Size && m.Start < old.Start+old.Size
			replaced = replaced || overlaps
			return overlaps
		}), added)
		ms.size += 32
	}
	return replaced
}

func (ms *methods) find(address uint64, stamp int64) (Method, bool) {
	// A runtime may tell of a method a moment after another thread has entered it.
	const slack = int64(100 * time.Millisecond)
	for _, m := range ms.pages[address>>pageShift] {
		if address-m.Start < m.Size && m.since-slack <= stamp {
			return m.Method, true
		}
	}
	return Method{}, false
}

// A perfMap is one reading of /tmp/perf-PID.map, where runtimes list what they generate.
type perfMap struct {
	task
	started int64
	// These are the task's until it is done.
	place  perfMapPlace
	offset int64
	found  []Method
}

// followPerfMap reads on from the last reading, if that is over and was not just now.
func (p *process) followPerfMap(now int64, urgent bool) {
	const every = int64(250 * time.Millisecond)
	last := p.perfMap
	if !p.generated || last != nil && (!last.isDone() || !urgent && now-last.started < every) {
		return
	}
	p.takePerfMap()
	next, pid := &perfMap{started: now}, p.pid
	if p.perfMap = next; last != nil {
		next.place, next.offset = last.place, last.offset
	}
	next.start(func() {
		if file := next.place.open(pid); file != nil {
			defer file.Close()
			var read int64
			next.found, read = parsePerfMap(io.NewSectionReader(file, next.offset, maxMethodsSize))
			next.offset += read
		}
	})
}

// takePerfMap leaves alone the methods that a runtime has told of, which have modules.
func (p *process) takePerfMap() {
	if p.perfMap == nil || !p.perfMap.isDone() {
		return
	}
	for _, m := range p.perfMap.found {
		if known, ok := p.methods.find(m.Start, math.MaxInt64); !ok || known.Module == "" {
			p.methods.add(m, 0)
			p.learned = true
		}
	}
	p.perfMap.found = nil
}

// parsePerfMap reads whole lines, and says how many bytes they were.
func parsePerfMap(r io.Reader) (found []Method, read int64) {
	hex := func(text string) uint64 {
		value, _ := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
		return value
	}
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return found, read
		}
		read += int64(len(line))
		if words := strings.SplitN(strings.TrimSpace(line), " ", 3); len(words) == 3 && hex(words[1]) > 0 {
			found = append(found, Method{Start: hex(words[0]), Size: hex(words[1]), Name: words[2]})
		}
	}
}

func perfMapName(pid uint32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }

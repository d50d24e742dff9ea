package symbolize

import (
	"math"
	"slices"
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

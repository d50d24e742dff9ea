package symbolize

import (
	"os"

	"github.com/etw/etw/internal/notes"
)

// A task is work away from the session's goroutine.
type task struct {
	done    chan struct{}
	overdue bool // the session will not wait for it again
}

func (t *task) start(work func()) {
	t.done = make(chan struct{})
	go func() {
		defer close(t.done)
		work()
	}()
}

func (t *task) isDone() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

type table interface {
	lookUp(dst []notes.Place, offset uint64) (_ []notes.Place, module string)
}

type image struct{ task }

func (*image) table() table { return nil }

type library struct{}

func newLibrary() *library { return &library{} }

func (n *Namer) load(*process, *mapping) bool { return false }

type perfMapPlace struct{}

func (perfMapPlace) open(uint32) *os.File { return nil }

func sameFile(a, b *os.File) bool { return true }

// Package sink is where a session's buffers go: files, memory and live consumers.
package sink

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/loss"
	"github.com/etw/etw/internal/notes"
	"github.com/etw/etw/internal/session"
)

// FileOptions describe a file sink. The header's mode chooses its kind.
type FileOptions struct {
	Header  etl.LogHeader
	Naming  Naming
	MaxSize int64         // of each file; 0 for none
	MaxAge  time.Duration // of each file, in newfile mode

	Clock   func() int64
	Ledger  *session.Ledger
	Support *session.Support
	Warn    func(error)
	Full    func() // a sequential file has reached MaxSize
}

// A File writes buffers on a goroutine of its own. What it cannot write it counts
// as lost, and says so in the file as soon as it can.
type File struct {
	FileOptions
	series  *Series
	current *volume // nil between the files of a series
	full    bool
	unnoted loss.Counts
	noted   int64 // the stamp of the last note
	since   int64 // of the last buffer: later ones have nothing before it
	overlap int64 // the last stamp in the file before this one

	block    atomic.Bool
	queue    jobQueue
	finished chan error
}

var errFull = errors.New("the file has reached its maximum size")

// OpenFile creates the first file, or in append mode opens it.
func OpenFile(options FileOptions) (*File, error) {
	f := &File{FileOptions: options, series: NewSeries(options.Naming), finished: make(chan error, 1)}
	f.queue.ready = make(chan struct{}, 1)
	err := f.series.clearWay()
	if err != nil {
		return nil, err
	}
	if f.Header.Mode&etl.ModeAppend != 0 {
		f.current, err = resumeVolume(f.series, f.Header, f.MaxSize)
	} else {
		f.current, err = createVolume(f.series, f.Header)
	}
	if err != nil {
		return nil, err
	}
	go f.run()
	return f, nil
}

// Path returns the latest file's.
func (f *File) Path() string { return f.series.Latest() }

// Rebase is what must be added to the clock's stamps to suit the file.
// Call it before the first Write.
func (f *File) Rebase() int64 { return f.current.rebase }

// SetBlocking makes a failed write be tried again until it works.
func (f *File) SetBlocking(block bool) { f.block.Store(block) }

// Write implements session.Sink.
func (f *File) Write(b *session.Buffer) { f.queue.add(job{buffer: b}) }

// Sync returns when the file has every buffer given so far. Close must not have begun.
func (f *File) Sync() {
	done := make(chan struct{})
	f.queue.add(job{synced: done})
	<-done
}

// Close writes what is left and completes the header.
func (f *File) Close() error {
	f.queue.add(job{})
	return <-f.finished
}

// A job is a buffer to write, a Sync to answer or, with neither, the end.
type job struct {
	buffer *session.Buffer
	synced chan struct{}
}

// A jobQueue is bounded by the pool, whose size can change, and not by itself.
type jobQueue struct {
	mu    sync.Mutex
	jobs  []job
	ready chan struct{}
}

func (q *jobQueue) add(j job) {
	q.mu.Lock()
	q.jobs = append(q.jobs, j)
	q.mu.Unlock()
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *jobQueue) swap(spare []job) []job {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs := q.jobs
	q.jobs = spare[:0]
	return jobs
}

func (f *File) run() {
	var rotation <-chan time.Time
	if f.MaxAge > 0 {
		ticker := time.NewTicker(f.MaxAge)
		defer ticker.Stop()
		rotation = ticker.C
	}
	var jobs []job
	for {
		select {
		case <-rotation:
			if f.current != nil && f.current.Header.BuffersWritten > 1 {
				f.rotate()
			}
		case <-f.queue.ready:
		}
		jobs = f.queue.swap(jobs)
		for _, j := range jobs {
			switch {
			case j.buffer != nil:
				f.take(j.buffer)
			case j.synced != nil:
				close(j.synced)
			default:
				f.finished <- f.finish()
				return
			}
		}
	}
}

func (f *File) take(b *session.Buffer) {
	defer b.Release()
	err := f.writeAfterNotes(b)
	for err != nil && !f.full && f.block.Load() {
		f.Warn(err)
		time.Sleep(50 * time.Millisecond)
		err = f.writeAfterNotes(b)
	}
	if err == nil {
		f.Ledger.Post(func(t *session.Totals) { t.BuffersWritten++ })
		return
	}
	f.Warn(err)
	f.forfeit(b.Batch)
}

func (f *File) forfeit(b session.Batch) {
	cause := loss.WriteFailed
	if f.full {
		cause = loss.FileFull
	}
	f.unnoted[cause] += b.Events
	f.unnoted.Add(b.Reported)
	f.noted = max(f.noted, b.Last)
	f.Ledger.Post(func(t *session.Totals) {
		t.Forfeit(cause, b.Events)
		t.BuffersLost++
	})
	if f.current != nil {
		f.current.Header.BuffersLost++
	}
}

func (f *File) writeAfterNotes(b *session.Buffer) error {
	if f.full {
		return errFull
	}
	if f.unnoted.Total() > 0 {
		if err := f.resupply(); err != nil {
			return err
		}
		if err := f.write(f.lossNotes()); err != nil {
			return err
		}
		f.unnoted = loss.Counts{}
	}
	return f.write(b)
}

func (f *File) lossNotes() *session.Buffer {
	return noteBuffer(notes.AppendLost(nil, f.noted, f.unnoted), f.noted, f.unnoted)
}

func noteBuffer(records []byte, stamp int64, reported loss.Counts) *session.Buffer {
	return &session.Buffer{
		Data: append(make([]byte, etl.BufferHeaderSize), records...), Lane: session.NoteLane, Since: stamp,
		Batch: session.Batch{Reported: reported, First: stamp, Last: stamp},
	}
}

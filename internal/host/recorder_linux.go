package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/goruntime"
	"github.com/etw/etw/internal/session"
	"github.com/etw/etw/internal/sink"
)

// A recorder saves a buffering session's memory to the session's own files.
type recorder struct {
	sink.Memory
	host   *Host
	series *sink.Series
	saved  atomic.Bool

	writing sync.Mutex
	saves   sync.WaitGroup

	// Of the session's goroutine.
	busy  bool // a trigger's save is under way
	again bool // and another trigger has come since
	final bool // a trigger has saved what is to be kept
}

// newRecorder fails now if saving is sure to fail later.
func newRecorder(h *Host, header etl.LogHeader, naming sink.Naming) (*recorder, error) {
	if _, err := os.Lstat(naming.Path); err == nil && !naming.Replace && !naming.FindFree {
		return nil, &fs.PathError{Op: "create", Path: naming.Path, Err: fs.ErrExist}
	}
	if _, err := os.Stat(filepath.Dir(naming.Path)); err != nil {
		return nil, err
	}
	naming.FindFree = true
	return &recorder{Memory: sink.Memory{Header: header, Pool: h.pool, Ledger: &h.ledger}, host: h, series: sink.NewSeries(naming)}, nil
}

// snapshot returns nil if the session has stopped.
func (r *recorder) snapshot() (image []byte) {
	r.host.session.Do(func(out *session.Output) { image = r.Snapshot(out.Unsealed(), goruntime.Now()) })
	return image
}

func (r *recorder) save(image []byte) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	file, err := r.series.Create()
	if err != nil {
		return err
	}
	r.saved.Store(true)
	_, err = file.Write(image)
	return errors.Join(err, file.Close())
}

// trigger copies the memory at once, before newer events push the trigger's out.
// Triggers that come while a file is written share the next.
func (r *recorder) trigger(out *session.Output, final bool) {
	if r.final {
		return
	}
	if r.final, r.again = final, r.busy && !final; r.again {
		return
	}
	r.busy = true
	image := r.Snapshot(out.Unsealed(), goruntime.Now())
	r.saves.Go(func() {
		if err := r.save(image); err != nil {
			r.host.findings.warn(err)
		}
		r.host.session.Do(func(out *session.Output) {
			if r.busy = false; r.again {
				r.trigger(out, false)
			}
		})
	})
}

// finish follows the session's stop.
func (r *recorder) finish(save bool) error {
	r.saves.Wait()
	if r.final || !r.again && !save {
		return nil
	}
	return r.save(r.Snapshot(nil, goruntime.Now()))
}

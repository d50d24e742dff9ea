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
	lastSave chan struct{}
	underWay int  // saves
	owed     bool // a trigger came while there were too many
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
	return &recorder{Memory: sink.Memory{Header: header, Pool: h.pool, Ledger: &h.ledger, Support: &h.support}, host: h, series: sink.NewSeries(naming)}, nil
}

// snapshot returns nil if the session has stopped.
func (r *recorder) snapshot() (image []byte) {
	r.host.session.Do(func(out *session.Output) { image = r.copy(out) })
	return image
}

func (r *recorder) copy(out *session.Output) []byte {
	r.host.namer.Settle(out)
	return r.Snapshot(out.Unsealed(), goruntime.Now())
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

// maxUnderWay bounds the memory that a storm of triggers can take.
const maxUnderWay = 4

// trigger copies the memory at once, before newer events push the trigger's out.
func (r *recorder) trigger(out *session.Output) {
	if r.underWay == maxUnderWay {
		if !r.owed {
			r.host.findings.warn(errors.New("triggers came faster than files could be written; some share a file, or have none"))
		}
		r.owed = true
		return
	}
	r.underWay, r.owed = r.underWay+1, false
	image := r.copy(out)
	previous, done := r.lastSave, make(chan struct{})
	r.lastSave = done
	r.saves.Go(func() {
		if previous != nil {
			<-previous // so that the files' numbers are in time order
		}
		if err := r.save(image); err != nil {
			r.host.findings.warn(err)
		}
		close(done)
		r.host.session.Do(func(out *session.Output) {
			if r.underWay--; r.owed && !r.host.triggered.Load() {
				r.trigger(out)
			}
		})
	})
}

// finish follows the session's stop.
func (r *recorder) finish(save bool) error {
	if r.saves.Wait(); !save && !r.owed {
		return nil
	}
	return r.save(r.Snapshot(nil, goruntime.Now()))
}

package sink

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/etw/etw/internal/tracefile"
)

// Naming says what a session's files are called.
type Naming struct {
	Path     string
	Numbered bool // even the first file has a number
	Replace  bool // files that exist
	FindFree bool // if the first file exists, take a free number rather than fail
	MaxFiles int  // older ones are deleted; 0 for no limit
}

// A Series creates a session's files, one after another.
type Series struct {
	Naming
	next int

	mu    sync.Mutex
	paths []string
}

// NewSeries creates nothing yet.
func NewSeries(naming Naming) *Series {
	s := &Series{Naming: naming}
	if naming.Numbered {
		s.next = 1
	}
	return s
}

// clearWay keeps a numbered series from mixing with the files of an earlier one.
func (s *Series) clearWay() error {
	if !s.Numbered {
		return nil
	}
	for _, n := range tracefile.Numbers(s.Path) {
		switch path := tracefile.Numbered(s.Path, n); {
		case s.FindFree:
			s.next = max(s.next, n+1)
		case !s.Replace:
			return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		default:
			file, err := tracefile.Open(path) // unless a session is writing it
			if err == nil {
				err = errors.Join(os.Remove(path), file.Close())
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Series) nextPath() string {
	if s.next == 0 {
		return s.Path
	}
	return tracefile.Numbered(s.Path, s.next)
}

// Latest returns the path of the last file created, or of the first to come.
func (s *Series) Latest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paths) == 0 {
		return s.nextPath()
	}
	return s.paths[len(s.paths)-1]
}

// Create makes the next file. Only the first can fail for being there already.
func (s *Series) Create() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := tracefile.Create(s.nextPath(), s.Replace)
	for errors.Is(err, fs.ErrExist) && s.FindFree {
		s.next++
		file, err = tracefile.Create(s.nextPath(), false)
	}
	if err != nil {
		return nil, err
	}
	s.next++
	s.FindFree = true
	s.paths = append(s.paths, file.Name())
	for s.MaxFiles > 0 && len(s.paths) > s.MaxFiles {
		_ = os.Remove(s.paths[0]) // someone may have moved it away
		s.paths = s.paths[1:]
	}
	if s.MaxFiles == 0 {
		s.paths = s.paths[len(s.paths)-1:]
	}
	return file, nil
}

// Reopen opens the first file as it is, or creates it.
func (s *Series) Reopen() (*os.File, error) { return tracefile.Open(s.Path) }

// Abandon undoes the last Create.
func (s *Series) Abandon(file *os.File) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(file.Name())
	}
	_ = file.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next--
	s.paths = s.paths[:len(s.paths)-1]
}

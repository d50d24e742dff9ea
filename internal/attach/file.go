//go:build linux || windows

package attach

import (
	"errors"
	"io/fs"
	"os"

	"github.com/etw/etw/internal/tracefile"
)

// A reservedFile is open and locked from the start, but keeps what it held until the first
// write. So a recording that never begins costs no earlier one.
type reservedFile struct {
	file             *os.File
	created, written bool
}

func reserve(path string, replace bool) (*reservedFile, error) {
	file, err := tracefile.Create(path, false)
	created := err == nil
	if replace && errors.Is(err, fs.ErrExist) {
		file, err = tracefile.Open(path)
	}
	if err != nil {
		return nil, err
	}
	return &reservedFile{file: file, created: created}, nil
}

func (f *reservedFile) Write(data []byte) (int, error) {
	if !f.written {
		if err := f.empty(); err != nil {
			return 0, err
		}
		f.written = true
	}
	return f.file.Write(data)
}

func (f *reservedFile) empty() error {
	if info, err := f.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := f.file.Chmod(0o600); err != nil {
		return err
	}
	return f.file.Truncate(0)
}

// Close leaves no new file that is empty.
func (f *reservedFile) Close() error {
	err := f.file.Close()
	if f.created && !f.written {
		_ = os.Remove(f.file.Name()) // that nothing came is the error to tell
	}
	return err
}

package cli

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"os"
	"strings"

	"github.com/etw/etw/internal/tracefile"
)

// An exportFile leaves things as they were if the export fails before it writes.
type exportFile struct {
	*bufio.Writer
	gzip   *gzip.Writer // or nil
	target replacedFile
	isNew  bool
}

// A replacedFile is emptied at the first write.
type replacedFile struct {
	file  *os.File
	stale bool
}

func (r *replacedFile) Write(data []byte) (int, error) {
	if r.stale {
		r.stale = false
		if err := errors.Join(r.file.Chmod(0o600), r.file.Truncate(0)); err != nil {
			return 0, err
		}
	}
	return r.file.Write(data)
}

// createExportFile takes - for standard output. If it may, it compresses a file whose name ends in .gz.
func createExportFile(path string, force, mayCompress bool) (_ *exportFile, err error) {
	const piece = 64 << 10
	f := &exportFile{}
	existing, _ := os.Stat(path)
	switch {
	case path == "-":
		f.target.file = os.Stdout
	case existing != nil && !existing.Mode().IsRegular():
		f.target.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	case existing != nil && force:
		f.target.file, err = tracefile.Open(path)
		f.target.stale = true
	default:
		f.target.file, err = createFile(path, force)
		f.isNew = true
	}
	if err != nil {
		return nil, err
	}
	if f.Writer = bufio.NewWriterSize(&f.target, piece); mayCompress && strings.HasSuffix(strings.ToLower(path), ".gz") {
		f.gzip, _ = gzip.NewWriterLevel(&f.target, gzip.BestSpeed)
		f.Reset(f.gzip)
	}
	return f, nil
}

// close is told how the export went, and returns how it has gone in all.
func (f *exportFile) close(err error) error {
	if err == nil {
		err = f.Flush()
	}
	if err == nil && f.gzip != nil {
		err = f.gzip.Close()
	}
	if f.target.file == os.Stdout {
		return err
	}
	if err = cmp.Or(err, f.target.file.Close()); err != nil && f.isNew {
		_ = os.Remove(f.target.file.Name())
	}
	return err
}

package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/etw/etw/controller"
	"github.com/etw/etw/internal/tracefile"
)

func flushCommand() *cobra.Command {
	var path string
	var force bool
	cmd := sessionCommand("flush", "Bring a session's file up to date, or save a buffering session", func(s *controller.Session) error {
		if path != "" {
			var image bytes.Buffer
			if err := s.Save(&image); err != nil {
				return err
			}
			return saveFile(path, force, image.Bytes())
		}
		if err := s.Flush(); err != nil {
			return err
		}
		stats, err := s.Stats()
		if stats.Mode == controller.Buffering {
			say("saved %s", stats.File)
		}
		return err
	})
	cmd.Example = "  etw flush web\n  etw flush last -o incident.etl"
	cmd.Flags().StringVarP(&path, "output", "o", "", "save what a buffering session holds to `FILE`")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}

func createFile(path string, force bool) (*os.File, error) {
	file, err := tracefile.Create(path, force)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; --force replaces it", path)
	}
	return file, err
}

func saveFile(path string, force bool, content []byte) error {
	file, err := createFile(path, force)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		say("saved %s", path)
	}
	return err
}

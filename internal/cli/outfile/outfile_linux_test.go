package outfile

import (
	"fmt"
	"io"
	"os"
	"testing"
)

func TestLiveOutputCanGoToAPipe(t *testing.T) {
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	err = Write(fmt.Sprint("/proc/self/fd/", to.Fd()), false, true, func() {}, func(file *os.File) error {
		_, err := file.WriteString("event")
		return err
	})
	_ = to.Close()
	if got, _ := io.ReadAll(from); err != nil || string(got) != "event" {
		t.Errorf("got %q: %v", got, err)
	}
}

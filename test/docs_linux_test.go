package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etw/etw/internal/testenv"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w+) ?([^\n]*)\n(.*?)^```$")

// obey does what a page of the manual says, in an empty folder. A fenced block whose
// language is followed by a name is a file. In a console block each line after "$ " is
// run, and the lines under it are in its output, in order, where … stands for any text.
// Sections whose heading skip matches are left out.
func (w *world) obey(page string, skip func(heading string) bool) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), page))
	w.must(err)
	w = w.with("CLONE=" + testenv.Root())
	commands := 0
	for section := range strings.SplitSeq(string(text), "\n## ") {
		if heading, _, _ := strings.Cut(section, "\n"); skip(heading) {
			continue
		}
		for _, block := range fencedBlock.FindAllStringSubmatch(section, -1) {
			switch language, name, body := block[1], block[2], block[3]; {
			case name != "":
				w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
				w.must(os.WriteFile(w.path(name), []byte(body), 0o644))
			case language == "console":
				for _, step := range strings.Split("\n"+body, "\n$ ")[1:] {
					w.runShown(step)
					commands++
				}
			}
		}
	}
	w.expect(commands > 0, "%s has no commands", page)
}

func (w *world) runShown(step string) {
	command, shown, _ := strings.Cut(step, "\n")
	r := w.try("/bin/sh", "-c", "exec 2>&1; "+command)
	w.expect(r.status == 0, "%s: exit status %d: %s", command, r.status, r.out)
	output := r.out
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		pattern.WriteString(`(?s:.*)` + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*"))
	}
	w.expect(regexp.MustCompile(pattern.String()).MatchString(output), "%s printed\n%s\nand the manual shows\n%s", command, output, shown)
}

func TestInstrumentingGuide(t *testing.T) {
	testenv.Program(t, "cc")
	w := newWorld(t)
	w.obey("docs/instrumenting.md", func(heading string) bool { return strings.Contains(heading, "C#") })
	if testing.Short() {
		return
	}
	t.Run("C#", func(t *testing.T) {
		path := "PATH=" + bin + ":" + filepath.Dir(testenv.Dotnet(t, 10)) + ":" + os.Getenv("PATH")
		inner := w.with(append([]string{path, "DOTNET_CLI_HOME=" + w.dir}, testenv.DotnetEnv...)...)
		inner.T = t
		inner.obey("docs/instrumenting.md", func(heading string) bool { return !strings.Contains(heading, "C#") })
	})
}

package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// Each name stands for a package of this folder and those below it.
const (
	recording = "attach host session sink source/program source/dotnet source/kernel/capture source/kernel/tracefs symbolize ring private"
	reading   = "event trace stacks symbols where merge"
	answering = "analysis export query viewer"
	container = "format/etl format/nettrace format/xpress"
)

var layerRules = []struct {
	reason, of, except string
	mayNotImport       []string
}{
	{"formats know no meaning", "format", "", []string{"schema notes", recording, reading, answering}},
	{"schemas are below events", "schema", "", []string{recording, reading, answering}},
	{"a session knows no schema, and no particular source", "session sink", "", []string{"schema source host", reading, answering}},
	{"only the host knows more than one source", "source/kernel", "", []string{"source/program source/dotnet host"}},
	{"only the host knows more than one source", "source/dotnet", "", []string{"source/program source/kernel/capture host"}},
	{"only the host knows more than one source", "source/program", "", []string{"source/dotnet source/kernel host"}},
	{"reading and controlling need no session of their own", reading + " control", "", []string{recording, answering}},
	{"answers come from events, whatever recorded them", answering, "", []string{recording, "control"}},
	// The index keeps records as they are, and parses them again.
	{"answers come from events, whatever held them", answering, "analysis/index", []string{container}},
	{"nothing is above the command line", ".", "cli release", []string{"cli"}},
}

func TestImportsRunOneWay(t *testing.T) {
	const prefix = "github.com/etw/etw/internal/"
	err := fs.WalkDir(os.DirFS("."), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "node_modules":
			return fs.SkipDir
		case path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		// The parser sees every system's files, where go list would see one's.
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), prefix)
			for _, rule := range layerRules {
				if ours && within(file, rule.of) && !within(file, rule.except) && within(imported, rule.mayNotImport...) {
					t.Errorf("%s imports %s, but %s", file, imported, rule.reason)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestLayerRulesNameRealPackages(t *testing.T) {
	for _, rule := range layerRules {
		for _, name := range strings.Fields(rule.of + " " + strings.Join(rule.mayNotImport, " ")) {
			if _, err := os.Stat(name); err != nil {
				t.Error(err)
			}
		}
	}
}

func within(name string, lists ...string) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(lists, " ")), func(folder string) bool {
		return folder == "." || strings.HasPrefix(name+"/", folder+"/")
	})
}

package etw_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etw/etw"
)

var specExamples = map[string]etw.Spec{
	"Acme-*":                       {Provider: "Acme-*"},
	"A:10:4":                       {Provider: "A", Keywords: 0x10, Level: etw.LevelInfo},
	"A:0X3+Orders+ff:Warn":         {Provider: "A", Keywords: 3, KeywordNames: []string{"Orders", "ff"}, Level: etw.LevelWarning},
	"A:::stack,SID,all=6":          {Provider: "A", Stack: true, SID: true, MatchAll: 6},
	"A:::id=1+02,event=X+Y*":       {Provider: "A", IDs: []uint16{1, 2}, Events: []string{"X", "Y*"}},
	"A:::exe=g++,pid=7+8":          {Provider: "A", Executables: []string{"g++"}, PIDs: []int{7, 8}},
	`A:::where=Item=="a,b"`:        {Provider: "A", Where: `Item=="a,b"`},
	`A:::where="a"==Item`:          {Provider: "A", Where: `"a"==Item`},
	`A:::where="X == \"\\\""`:      {Provider: "A", Where: `X == "\"`},
	`A:::arg.Url="h://x,y",arg.e=`: {Provider: "A", Args: map[string]string{"Url": "h://x,y", "e": ""}},
}

func TestParseSpec(t *testing.T) {
	for text, want := range specExamples {
		got, err := etw.ParseSpec(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestParseSpecNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "no provider",
		"{123}":               "not a GUID",
		"A:0xZ":               "hex number",
		"A:1ffffffffffffffff": "64 bits",
		"A::loud":             `level "loud"`,
		"A::256":              `level "256"`,
		"A:::stacks":          `unknown option "stacks"`,
		"A:::stack=1":         "takes no value",
		"A:::id=70000":        "0 to 65535",
		"A:::pid":             "needs a value",
		`A:::where="x`:        "not closed",
		"A:::where=a,where=b": "twice",
		`A:::arg."=,"0`:       "only a value",
	} {
		if _, err := etw.ParseSpec(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSpecIsMarshaledOnlyAsWhatCanBeRead(t *testing.T) {
	if text, err := (etw.Spec{Provider: "A", KeywordNames: []string{"win:ResponseTime"}}).MarshalText(); string(text) != "A:ResponseTime" {
		t.Errorf("got %s, %v", text, err)
	}
	for _, spec := range []etw.Spec{
		{Provider: "A", PIDs: []int{0}}, {Provider: "A", Executables: []string{""}}, {Provider: "{1}"}, {Provider: "A", Events: []string{"B+C"}},
		{Provider: "A", Args: map[string]string{"k ": "v"}}, {Provider: "A", Args: map[string]string{"k=l": "v"}}, {Provider: "A", Args: map[string]string{"k,where": "v"}},
	} {
		if text, err := spec.MarshalText(); err == nil {
			t.Errorf("got %s", text)
		}
	}
}

func FuzzSpecSurvivesItsTextForm(f *testing.F) {
	for text := range specExamples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := etw.ParseSpec(text)
		if err != nil {
			return
		}
		again, err := etw.ParseSpec(spec.String())
		if diff := cmp.Diff(spec, again); err != nil || diff != "" {
			t.Errorf("%q became %q: %v\n%s", text, spec, err, diff)
		}
	})
}

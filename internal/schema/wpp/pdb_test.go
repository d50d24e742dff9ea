package wpp

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etw/etw/internal/format/pdb/pdbtest"
	"github.com/etw/etw/internal/schema"
)

func annotation(lines ...string) []byte {
	return pdbtest.Annotation(append([]string{"TMF:", strings.TrimSpace(diskSource)}, lines...)...)
}

func parsePDB(file []byte) ([]*schema.Provider, error) {
	return ParsePDB(bytes.NewReader(file), int64(len(file)))
}

func samplePDB() []byte {
	inside := annotation(`#typev a_c1 10 "%0%!FUNC! is %10!s!" //   LEVEL=TRACE_LEVEL_ERROR`, "{", "state, ItemEnum(_STATE) -- 10", "}")
	return pdbtest.File(pdbtest.Streams(
		slices.Concat(pdbtest.Record(0x1203, uint16(0x1502), uint16(3), uint16(2), "Busy"), pdbtest.Enum("_STATE", 0, pdbtest.FirstType)),
		slices.Concat(inside, annotation(`#typev a_c4 13 "public"`, "{", "Arg, ItemPtr -- 10", "}", "PUBLIC_TMF:")),
		slices.Concat(
			pdbtest.Procedure("Disk::Read", inside, annotation(`#typev a_c2 11 "named" // FUNC=Inlined`), annotation("#typev broken")),
			annotation(`#typev a_c3 12 "outside"`, "{", "}"),
			pdbtest.Annotation("TMC:", diskGUID, "Control", "IO"),
		),
	))
}

func TestPDBAgreesWithTMF(t *testing.T) {
	want := mustParse(t, diskSource+`#enumv _STATE
		{
		Busy,0x2
		}
		#typev a_c1 10 "%0%!FUNC! is %10!s!" // LEVEL=TRACE_LEVEL_ERROR FUNC=Disk::Read
		{
		state, ItemEnum(_STATE) -- 10
		}
		#typev a_c2 11 "named" // FUNC=Inlined
		#typev a_c3 12 "outside"
		#typev a_c4 13 "public"
		{
		Arg, ItemPtr -- 10
		}`)
	got, err := parsePDB(samplePDB())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
	if text, _, _ := render(&got[0].Events[0], []byte{2, 0, 0, 0}); text != "Disk::Read is Busy" {
		t.Errorf("got %q", text)
	}
}

func TestPDBFormatWithLineFeed(t *testing.T) {
	got, err := parsePDB(pdbtest.File(pdbtest.Streams(nil, annotation("#typev a_c1 10 \"two\nlines\""))))
	if err != nil || got[0].Events[0].Message != "two\nlines" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPDBWithNoMessages(t *testing.T) {
	if got, err := parsePDB(pdbtest.File(pdbtest.Streams(nil, nil, pdbtest.Procedure("main")))); got != nil || err != nil {
		t.Errorf("with no WPP: %v, %v", got, err)
	}
	if _, err := parsePDB(pdbtest.File(pdbtest.Streams(nil, annotation("#typev broken")))); err == nil || !strings.Contains(err.Error(), "message number") {
		t.Errorf("with only a broken annotation: %v", err)
	}
	if _, err := parsePDB([]byte(sampleTMF)); err == nil {
		t.Error("a TMF was read as a PDB")
	}
}

func TestIsPDB(t *testing.T) {
	if !IsPDB(samplePDB()[:32]) || IsPDB([]byte(sampleTMF)) || IsPDB([]byte("BSJB")) {
		t.Error("a file was mistaken")
	}
}

func FuzzParsePDB(f *testing.F) {
	addMutations(f, samplePDB())
	f.Fuzz(func(t *testing.T, data []byte) {
		providers, _ := parsePDB(data)
		checkUsable(t, providers, data)
	})
}

package manifest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etw/etw/internal/schema/decode"
	"github.com/etw/etw/internal/testenv"
)

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestRealManifestsLoad(t *testing.T) {
	folder := testenv.Shared(t, "corpus/schemas")
	manifests, _ := filepath.Glob(filepath.Join(folder, "*.man"))
	others, _ := filepath.Glob(filepath.Join(folder, "*.xml"))
	if len(manifests) == 0 || len(others) == 0 {
		t.Fatalf("no manifests in %s", folder)
	}
	zeros := make([]byte, 4096)
	for _, path := range append(manifests, others...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			providers, err := Parse(readFile(t, path))
			if err != nil {
				t.Fatal(err)
			}
			events := 0
			for _, p := range providers {
				for _, e := range p.Events {
					events++
					if _, _, err := decode.Compile(e.Fields).Decode(nil, zeros, 8); err != nil {
						t.Errorf("%s, event %d: %v", p.Name, e.ID, err)
					}
				}
			}
			if events == 0 {
				t.Error("no events")
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	data := readFile(b, testenv.Shared(b, "corpus/schemas/ClrEtwAll.man"))
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(data); err != nil {
			b.Fatal(err)
		}
	}
}

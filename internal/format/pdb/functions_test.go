package pdb_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/etw/etw/internal/format/pdb"
	"github.com/etw/etw/internal/format/pdb/pdbtest"
)

func program(pairs ...uint32) []byte {
	publics := slices.Concat(pdbtest.Public("?add@Cart@@QEAAXH@Z", 0x100), pdbtest.Public("Sized", 0x200), pdbtest.Public("Last", 0x300))
	return pdbtest.File(pdbtest.Program(pdb.Identity{GUID: [16]byte{1}, Age: 2}, publics, pdbtest.Function("Cart::Sized", 0x200, 0x10), pairs...))
}

func functionsOf(data []byte) (*pdb.Functions, pdb.Identity, error) {
	file, err := pdb.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, pdb.Identity{}, err
	}
	id, idErr := file.Identity()
	info, err := file.DebugInfo()
	if err != nil {
		return nil, id, err
	}
	functions, err := info.Functions()
	return functions, id, errors.Join(idErr, err)
}

func TestFunctions(t *testing.T) {
	for name, test := range map[string]struct {
		pairs []uint32
		want  map[uint32]string
	}{
		"as linked":  {nil, map[uint32]string{0x10ff: "", 0x1100: "Cart::add", 0x11ff: "Cart::add", 0x120f: "Cart::Sized", 0x1210: "", 0x1fff: "Last", 0x2000: ""}},
		"rearranged": {[]uint32{0x1000, 0x1200, 0x1010, 0, 0x1020, 0x1300}, map[uint32]string{0xfff: "", 0x100f: "Cart::Sized", 0x1010: "", 0x1100: "Last"}},
	} {
		functions, id, err := functionsOf(program(test.pairs...))
		if err != nil || id != (pdb.Identity{GUID: [16]byte{1}, Age: 2}) {
			t.Fatal(id, err)
		}
		for offset, want := range test.want {
			if got := functions.At(offset); got != want {
				t.Errorf("%s: at %#x got %q, want %q", name, offset, got, want)
			}
		}
	}
}

func FuzzFunctions(f *testing.F) {
	f.Add(program(), uint32(0x1100))
	f.Add(program(0x1000, 0x1200), uint32(0x1001))
	f.Fuzz(func(t *testing.T, file []byte, offset uint32) {
		functions, _, err := functionsOf(file)
		if err != nil && bytes.HasPrefix(file, []byte(pdb.Magic)) && !errors.Is(err, pdb.ErrDamaged) {
			t.Errorf("it read outside the file: %v", err)
		}
		if functions != nil {
			functions.At(offset)
		}
	})
}

package pdb

import "testing"

var decorated = map[string]string{
	"NtWaitForSingleObject":          "NtWaitForSingleObject",
	"?add@Cart@shop@@QEAAXH@Z":       "shop::Cart::add",
	"?run@@YAXXZ":                    "run",
	"??0Cart@shop@@QEAA@XZ":          "shop::Cart::Cart",
	"??1Cart@@QEAA@XZ":               "Cart::~Cart",
	"??2@YAPEAX_K@Z":                 "operator new",
	"??RLess@@QEBA_NXZ":              "Less::operator()",
	"?f@shop@1@@YAXXZ":               "shop::shop::f",
	"?f@?A0x12ab34cd@@YAXXZ":         "`anonymous namespace'::f",
	"?push@?$vector@H@std@@QEAAXH@Z": "?push@?$vector@H@std@@QEAAXH@Z",
	"??$max@H@std@@YAAEBHAEBH0@Z":    "??$max@H@std@@YAAEBHAEBH0@Z",
	"?cut@short":                     "?cut@short",
	"?":                              "?",
}

func TestUndecorate(t *testing.T) {
	for name, want := range decorated {
		if got := undecorate(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzUndecorate(f *testing.F) {
	for name := range decorated {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if undecorate(name) == "" && name != "" {
			t.Error("the name is gone")
		}
	})
}

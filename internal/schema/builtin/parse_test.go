package builtin

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/schema"
)

func TestParse(t *testing.T) {
	const text = `keywords 0x2=Orders
bits Wishes 0x1=Wrapped

# A comment.
event 1=Start task:3 opcode:1 level:4 keywords:0x2
event 2=Stop
v0 Count:u8@Wishes -Padding:bytes(3)
v* + Items:struct[Count] { Name:wstr(Count) Ports:port[2] }
    Stack:ptr[]
`
	first := []schema.Field{
		{Name: "Count", In: schema.InUint8, Map: &schema.Map{Bits: true, Entries: []schema.MapEntry{{Value: 1, Label: "Wrapped"}}}},
		{Name: "Padding", In: schema.InBinary, Length: 3, Hidden: true},
	}
	later := []schema.Field{
		first[0], first[1],
		{Name: "Items", In: schema.InStruct, Shape: schema.NamedArray, CountFrom: "Count", Members: []schema.Field{
			{Name: "Name", In: schema.InUTF16, LengthFrom: "Count"},
			{Name: "Ports", In: schema.InUint16, Out: schema.OutPort, Shape: schema.FixedArray, Count: 2},
		}},
		{Name: "Stack", In: schema.InPointer, Shape: schema.RestArray},
	}
	want := schema.Provider{Keywords: map[string]etw.Keywords{"Orders": 2}, Events: []schema.Event{
		{Name: "Start", ID: 1, Task: 3, Opcode: 1, Level: 4, Keywords: 2, Fields: first},
		{Name: "Stop", ID: 2, Fields: first},
		{Name: "Start", ID: 1, Task: 3, Opcode: 1, Level: 4, Keywords: 2, AnyVersion: true, Fields: later},
		{Name: "Stop", ID: 2, AnyVersion: true, Fields: later},
	}}
	// Git may check the tables out with either line ending.
	for _, ending := range []string{"\n", "\r\n"} {
		var got schema.Provider
		if err := parseBody(&got, strings.ReplaceAll(text, "\n", ending)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", ending, diff)
		}
	}
}

func TestParseRefusesSlips(t *testing.T) {
	for text, want := range map[string]string{
		"v0 A:u8":                           "no such statement",
		"event 1=A":                         "has no versions",
		"event 256=A\nv0":                   "8 bits",
		"event 1=A size:2\nv0":              "has no size",
		"event 1=A\nv256":                   "out of range",
		"event 1=A\nv0 B:u9":                "no known type",
		"event 1=A\nv0 B:u8[2":              "no known type",
		"event 1=A\nv0 B:u8@C":              "no map is named C",
		"event 1=A\nv0 B:struct C:u8":       "has no {",
		"event 1=A\nv0 B:struct { C:u8":     "has no }",
		"event 1=A\nv0 B:struct { C:u8 } }": "closes nothing",
	} {
		if err := parseBody(&schema.Provider{Kind: schema.Classic}, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

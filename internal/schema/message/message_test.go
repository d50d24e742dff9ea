package message

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/etw/etw/internal/schema"
	"github.com/etw/etw/internal/schema/decode"
)

func pack(values ...any) (payload []byte) {
	for _, v := range values {
		if text, ok := v.(string); ok {
			payload = append(append(payload, text...), 0)
		} else {
			payload, _ = binary.Append(payload, binary.LittleEndian, v)
		}
	}
	return payload
}

func render(kind schema.Kind, event schema.Event, payload []byte) string {
	values, _, _ := decode.Compile(event.Fields).Decode(nil, payload, 8)
	return string(Compile(kind, &event, "driver").Append(nil, values))
}

func TestPrintf(t *testing.T) {
	for _, c := range []struct {
		format string
		in     schema.InType
		value  any
		want   string
	}{
		{"d", schema.InInt32, int32(-7), "-7"},
		{"+05d", schema.InInt32, int32(7), "+0007"},
		{"05d", schema.InInt32, int32(-7), "-0007"},
		{"-05d", schema.InInt32, int32(7), "7    "},
		{" d", schema.InInt32, int32(7), " 7"},
		{"08.3d", schema.InInt32, int32(7), "     007"},
		{".0d", schema.InInt32, int32(0), ""},
		{"d", schema.InUint32, uint32(math.MaxUint32), "-1"},
		{"d", schema.InUint8, uint8(200), "200"},
		{"hd", schema.InUint16, uint16(65535), "-1"},
		{"hu", schema.InInt32, int32(-1), "65535"},
		{"lu", schema.InInt32, int32(-1), "4294967295"},
		{"I64d", schema.InInt64, int64(math.MinInt64), "-9223372036854775808"},
		{"llu", schema.InInt64, int64(-1), "18446744073709551615"},
		{"02x", schema.InInt8, int8(-2), "fe"},
		{"#010X", schema.InUint32, uint32(0xabc), "0X00000ABC"},
		{"#x", schema.InUint32, uint32(0), "0"},
		{"#o", schema.InUint32, uint32(8), "010"},
		{"p", schema.InPointer, uint64(0xabc), "0000000000000ABC"},
		{"3c", schema.InInt8, int8('A'), "  A"},
		{"wc", schema.InUint16, uint16('Ж'), "Ж"},
		{"f", schema.InFloat64, 1.5, "1.500000"},
		{"08.2f", schema.InFloat32, float32(-1.5), "-0001.50"},
		{".1E", schema.InFloat64, 1250.5, "1.3E+03"},
		{"g", schema.InFloat64, 1234567.0, "1.23457e+06"},
		{"g", schema.InFloat64, 0.5, "0.5"},
		{"05f", schema.InFloat64, math.Inf(-1), " -inf"},
		{"5s", schema.InString, "né", "   né"},
		{"-4.2s", schema.InString, "ééééééééééé", "éé  "},
		{".1ws", schema.InUTF16, []uint16{'a', 'b', 'c', 'd', 'e', 'f', 0}, "a"},
		{"Z", schema.InCountedString, []byte{3, 0, 'a', 'b', 0}, "ab"},
		{"d", schema.InString, "text", "text"},
		{"4s", schema.InInt32, int32(12), "  12"},
	} {
		event := schema.Event{Message: "%1!" + c.format + "!", Fields: []schema.Field{{In: c.in}}}
		if got := render(schema.Manifest, event, pack(c.value)); got != c.want {
			t.Errorf("%%%s of %v is %q, want %q", c.format, c.value, got, c.want)
		}
	}
}

var (
	mixedFields = []schema.Field{
		{Name: "Count", In: schema.InInt32},
		{Name: "Padding", In: schema.InUint8, Hidden: true},
		{Name: "Points", In: schema.InStruct, Shape: schema.FixedArray, Count: 2, Members: []schema.Field{{Name: "x", In: schema.InUint8}, {Name: "y", In: schema.InUint8}}},
		{Name: "State", In: schema.InUint8, Map: &schema.Map{Entries: []schema.MapEntry{{Value: 4, Label: "Open"}}}},
		{Name: "Text", In: schema.InString},
		{Name: "Error", In: schema.InUint32, Out: schema.OutWin32Error},
		{Name: "Status", In: schema.InInt32, Out: schema.OutNTStatus},
		{Name: "Results", In: schema.InInt32, Out: schema.OutHResult, Shape: schema.FixedArray, Count: 2},
		{Name: "Absent", In: schema.InUint64},
	}
	mixedPayload = pack(int32(3), []byte{0, 1, 2, 3, 4, 4}, "a %1 b", []uint32{2, 0xc0000022, 0x80004005, 0xa0001234})

	manifestCases = map[string]string{
		"%1 and %5":            "3 and a %1 b",
		"%3":                   "[{x=1, y=2}, {x=3, y=4}]",
		"%4 %4!s! %4!u!":       "Open Open 4",
		"%6 %7 %7!x!":          "2(ERROR_FILE_NOT_FOUND) 0xc0000022(STATUS_ACCESS_DENIED) c0000022",
		"%8":                   "[0x80004005(E_FAIL), 0xa0001234]",
		"%2 %9!I64u! %42 %100": "%2 %9!I64u! %42 %100",
		"a%nb%tc%rd%be%.%!%%":  "a\nb\tc\rd e.!%",
		"%%1833 50% off %q %":  "%%1833 50% off %q %",
		"shown%0 dropped":      "shown",
		"%1! Done!":            "3! Done!",
		"%4!*s!|%4!.*s!":       "a %1 b|a %1",
		"%!FUNC!":              "!FUNC!",
	}
)

func TestManifestMessages(t *testing.T) {
	for format, want := range manifestCases {
		for _, kind := range []schema.Kind{schema.Manifest, schema.Classic} {
			if got := render(kind, schema.Event{Message: format, Fields: mixedFields}, mixedPayload); got != want {
				t.Errorf("%q gives %q, want %q", format, got, want)
			}
		}
	}
}

func TestWPPInserts(t *testing.T) {
	event := schema.Event{
		Name:   "io_c28",
		Site:   &schema.Site{File: "io.c", Line: 28, Function: "Read", Level: "TRACE_LEVEL_ERROR", Flags: "IO"},
		Fields: make([]schema.Field, 92),
	}
	payload := make([]byte, 91)
	for i := range event.Fields {
		event.Fields[i].In = schema.InUint8
	}
	for i := range payload {
		payload[i] = byte(i)
	}
	for format, want := range map[string]string{
		"%0%!FUNC! %!LEVEL! %!FLAGS! %!FILE!:%!LINE!%!SPACE!%!MOD!": "Read TRACE_LEVEL_ERROR IO io.c:28 driver",

		"%01 of %12!d!%%5":       "1 of 2%5",
		"%1!s! %2!s! %3!04X!":    "driver io_c28 %3!04X!",
		"%100!d! %101!d! %115":   "90 %101!d! 15",
		`%0\Device\tape%n%11\n`:  "\\Device\\tape\n1",
		"%!UNHEARD_OF! %! %!x y": "%!UNHEARD_OF! ! !x y",
	} {
		event.Message = format
		if got := render(schema.WPP, event, payload); got != want {
			t.Errorf("%q gives %q, want %q", format, got, want)
		}
	}
}

func TestNoMessage(t *testing.T) {
	if m := Compile(schema.Manifest, &schema.Event{}, ""); m != nil {
		t.Errorf("got %v", m)
	}
}

func TestOutputIsBounded(t *testing.T) {
	fields := []schema.Field{{In: schema.InInt32}, {In: schema.InString}}
	payload := pack(int32(math.MinInt32), strings.Repeat("é", 10_000))
	for _, format := range []string{"%1!99999999999999999999d!", "%1!.999999x!"} {
		if got := render(schema.Manifest, schema.Event{Message: format, Fields: fields}, payload); len(got) != MaxWidth {
			t.Errorf("%q gives %d bytes", format, len(got))
		}
	}
	for _, format := range []string{"%2", "%1!*s!", "%1!999d!", "é", "%!FUNC!"} {
		event := schema.Event{Message: strings.Repeat(format, 1<<18), Fields: fields}
		got := render(schema.Manifest, event, payload)
		if len(got) > MaxLength || !strings.HasSuffix(got, ellipsis) || !utf8.ValidString(got) {
			t.Errorf("%q repeated gives %d bytes, ending %q", format, len(got), got[len(got)-8:])
		}
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	m := Compile(schema.Manifest, &schema.Event{Message: "%1!08x! %3 %4 %5!9.3s! %6 %7 %8 %9", Fields: mixedFields}, "")
	values, _, _ := decode.Compile(mixedFields).Decode(nil, mixedPayload, 8)
	buffer := m.Append(nil, values)
	if n := testing.AllocsPerRun(100, func() { m.Append(buffer[:0], values) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzFormat(f *testing.F) {
	const alphabet = "%%%!!0123456789.*-#sdxfpI\\"
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		format := []byte("%0%1!08x! %3 %10!-5.2s! %12!s! %!FUNC! %4!*.*s! %%12 %8%n%14!I64d!")
		for range 6 {
			format[random.IntN(len(format))] = alphabet[random.IntN(len(alphabet))]
		}
		f.Add(string(format), mixedPayload[:random.IntN(len(mixedPayload)+1)], uint8(i), uint8(random.Uint32()), uint8(random.Uint32()))
	}
	itemTypes := []string{"ItemRString", "ItemHRESULT", "ItemNDIS_OID", "ItemListByte(a)", "ItemSetLong(a)", "ItemTimestamp", "ItemWaitTime", "ItemHexDump"}
	f.Fuzz(func(t *testing.T, format string, payload []byte, kind, in, item uint8) {
		// A trace can pair any style with any type.
		event := schema.Event{Message: "<" + format, Fields: append([]schema.Field{{In: schema.InType(in) % schema.InTypes}}, mixedFields...)}
		for i := range event.Fields {
			event.Fields[i].Style = itemTypes[(int(item)+i)%len(itemTypes)]
		}
		values, _, _ := decode.Compile(event.Fields).Decode(nil, payload, 8)
		got := string(Compile(schema.Kind(kind%3), &event, "driver").Append([]byte("kept"), values))
		if !strings.HasPrefix(got, "kept<") || len(got) > len("kept")+MaxLength {
			t.Errorf("%d bytes: %.40q", len(got), got)
		}
	})
}

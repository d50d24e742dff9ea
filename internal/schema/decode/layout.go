// Package decode reads payloads by their schema.
package decode

import (
	"strconv"

	"github.com/etw/etw/internal/safetext"
	"github.com/etw/etw/internal/schema"
)

// A Kind is what a value is, once its in-type and out-type are both considered.
type Kind uint8

// The kinds.
const (
	Int Kind = iota
	Uint
	Port
	Hex
	Bool
	Float
	Duration
	Text // meant to be UTF-8
	ANSI // in an unknown code page
	UTF16
	Bytes
	GUID
	FileTime
	SystemTime
	SID
	IP
	SocketAddress
	Struct
	Array
)

// A Layout is an event's fields, ready for decoding.
type Layout struct {
	fields []Field
	total  int // members included
}

// A Field is a compiled field. Its Name is unique among its siblings.
type Field struct {
	schema.Field
	PlainName bool // it needs no escaping

	members []Field
	kind    Kind
	word    bool // a plain number of up to 8 bytes
	size    int  // of one value; 0 if that varies
}

// Compile prepares fields. A name that repeats gets a suffix, from _2.
func Compile(fields []schema.Field) *Layout {
	l := &Layout{}
	l.fields = l.compile(fields)
	return l
}

func (l *Layout) compile(fields []schema.Field) []Field {
	compiled := make([]Field, len(fields))
	uses := map[string]int{}
	for i, f := range fields {
		for base := f.Name; uses[f.Name] > 0; {
			uses[base]++
			f.Name = base + "_" + strconv.Itoa(uses[base])
		}
		uses[f.Name] = 1
		compiled[i] = Field{Field: f, PlainName: safetext.IsPlain(f.Name), members: l.compile(f.Members), kind: kindOf(&f), size: storage[f.In].size}
		c := &compiled[i]
		c.word = c.Shape == schema.Scalar && !c.Hidden && c.size > 0 && c.size <= 8 && c.kind != Port
	}
	l.total += len(fields)
	return compiled
}

var storage = [schema.InTypes]struct {
	kind Kind
	size int
}{
	schema.InNull: {Text, 0}, schema.InUTF16: {UTF16, 0}, schema.InString: {ANSI, 0}, schema.InCountedUTF16: {UTF16, 0}, schema.InCountedString: {ANSI, 0},
	schema.InInt8: {Int, 1}, schema.InInt16: {Int, 2}, schema.InInt32: {Int, 4}, schema.InInt64: {Int, 8},
	schema.InUint8: {Uint, 1}, schema.InUint16: {Uint, 2}, schema.InUint32: {Uint, 4}, schema.InUint64: {Uint, 8},
	schema.InHex32: {Hex, 4}, schema.InHex64: {Hex, 8}, schema.InPointer: {Hex, 0},
	schema.InFloat32: {Float, 4}, schema.InFloat64: {Float, 8}, schema.InBool32: {Bool, 4},
	schema.InBinary: {Bytes, 0}, schema.InCountedBinary: {Bytes, 0}, schema.InGUID: {GUID, 16}, schema.InSID: {SID, 0},
	schema.InFileTime: {FileTime, 8}, schema.InSystemTime: {SystemTime, 16}, schema.InStruct: {Struct, 0},
}

// kindOf ignores an out-type that does not suit the in-type.
func kindOf(f *schema.Field) Kind {
	kind, size := storage[f.In].kind, storage[f.In].size
	integer := kind == Int || kind == Uint || kind == Hex
	switch out := f.Out; {
	case f.In == schema.InInt64 && f.Tag == schema.DurationTag:
		return Duration
	case integer && out == schema.OutBool:
		return Bool
	case integer && (out == schema.OutHex || out == schema.OutNTStatus || out == schema.OutHResult):
		return Hex
	case integer && size == 1 && out == schema.OutString:
		return ANSI
	case integer && size == 2 && out == schema.OutString:
		return UTF16
	case integer && size == 2 && out == schema.OutPort:
		return Port
	case integer && size == 4 && out == schema.OutIPv4, kind == Bytes && out == schema.OutIPv6:
		return IP
	case kind == Bytes && out == schema.OutSocketAddress:
		return SocketAddress
	case (kind == ANSI || kind == Bytes || size == 1) && (out == schema.OutUTF8 || out == schema.OutXML || out == schema.OutJSON):
		return Text
	}
	return kind
}

package consumer

import (
	"iter"

	"github.com/etw/etw/internal/export"
	"github.com/etw/etw/internal/schema/decode"
)

// A Field is a decoded field, array element or struct member, valid for as long as
// its event. A method that does not suit its type, or the zero Field, gives zero.
type Field struct{ values []decode.Value }

var absent = decode.Value{Field: &decode.Field{}, Kind: decode.Text}

func (f Field) head() *decode.Value {
	if len(f.values) == 0 {
		return &absent
	}
	return &f.values[0]
}

// Name returns the field's name. An element has its array's.
func (f Field) Name() string { return f.head().Field.Name }

// Int returns any integer, or a duration in nanoseconds.
func (f Field) Int() int64 { return int64(f.Uint()) }

// Uint is Int, unsigned.
func (f Field) Uint() uint64 {
	switch v := f.head(); v.Kind {
	case decode.Int, decode.Uint, decode.Hex, decode.Port, decode.Duration:
		return v.Bits
	}
	return 0
}

// Float returns a floating-point number.
func (f Field) Float() float64 {
	if v := f.head(); v.Kind == decode.Float {
		return v.Float()
	}
	return 0
}

// Bool returns a boolean.
func (f Field) Bool() bool { return f.head().Kind == decode.Bool && f.head().Bits != 0 }

// Bytes returns the field as it is stored, less any count or terminator, without copying.
func (f Field) Bytes() []byte { return f.head().Data }

// String returns a string as it is, a mapped value's label, and anything else as
// etw dump shows it.
func (f Field) String() string {
	if label, ok := f.head().AppendLabel(nil); ok {
		return string(label)
	}
	if v := f.head(); v.Kind != decode.Struct && v.Kind != decode.Array {
		return string(v.AppendText(nil))
	}
	return string(export.AppendValue(nil, f.values))
}

// Value returns a copy, as an int64, uint64, float64, bool, string, []byte,
// etw.GUID, time.Time, time.Duration, []any or map[string]any. Addresses are strings.
func (f Field) Value() any {
	if len(f.values) == 0 {
		return nil
	}
	return decode.Native(f.values)
}

// Fields yields a struct's members or an array's elements.
func (f Field) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for i := 1; i < len(f.values) && yield(fieldAt(f.values, i)); i += 1 + int(f.values[i].Span) {
		}
	}
}

// The loops around fieldAt are spelled out, so that they inline into the caller's.
func fieldAt(values []decode.Value, i int) Field { return Field{values[i : i+1+int(values[i].Span)]} }

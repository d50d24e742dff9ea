package analysis

import (
	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/safetext"
	"github.com/etw/etw/internal/schema/decode"
)

// Fields are an event's plain values as text, in order.
type Fields []Field

// A Field is one of them.
type Field struct{ Name, Value string }

func fieldsOf(p facts.Payload) (fields Fields) {
	for field := range decode.Each(p.Values()) {
		if v := &field[0]; v.Kind != decode.Struct && v.Kind != decode.Array {
			fields = append(fields, Field{v.Field.Name, string(v.AppendText(nil))})
		}
	}
	return fields
}

// MarshalJSON makes an object of them.
func (f Fields) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, field := range f {
		if i > 0 {
			text = append(text, ',')
		}
		text = safetext.AppendQuoted(append(safetext.AppendQuoted(text, field.Name), ':'), field.Value)
	}
	return append(text, '}'), nil
}

package provider

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"syscall"
	"unsafe"

	"github.com/etw/etw/internal/schema"
	"github.com/etw/etw/internal/schema/gostruct"
)

// An argument says how Printf writes values of one type. None of this may let a
// value escape, or every call would allocate, enabled or not.
type argument struct {
	goType  unsafe.Pointer
	way     way
	size    uintptr // of a number
	encoder *gostruct.Encoder
	label   string
}

type way uint8

const (
	asNumber way = iota
	asText
	asAddress // the interface holds the value itself, and not a pointer to it
	asEncoded
	asError
	asLabel
)

// An emptyInterface is the layout of an any.
type emptyInterface struct{ goType, value unsafe.Pointer }

func partsOf(arg *any) *emptyInterface { return (*emptyInterface)(unsafe.Pointer(arg)) }

// An argumentType is the type of an argument, with no way back to its value.
type argumentType struct {
	reflect.Type
	word unsafe.Pointer
}

func typeOf(arg *any) argumentType {
	word := *(*uintptr)(unsafe.Pointer(arg)) // through a number, or the value would seem to escape with it
	return argumentType{reflect.TypeOf(*arg), *(*unsafe.Pointer)(unsafe.Pointer(&word))}
}

func textField(name string) schema.Field {
	return schema.Field{Name: name, In: schema.InCountedString, Out: schema.OutUTF8}
}

func compileArgument(t argumentType) (argument, schema.Field) {
	a := argument{goType: t.word, way: asLabel, label: "<nil>"}
	if t.Type == nil {
		return a, textField("")
	}
	a.label = "<" + t.String() + ">"
	switch kind := t.Kind(); {
	case kind == reflect.Pointer && t.Implements(errorType), t.Type == reflect.TypeFor[syscall.Errno]():
		a.way = asError
		return a, textField("")
	case kind == reflect.Pointer, kind == reflect.UnsafePointer, kind == reflect.Chan, kind == reflect.Func:
		a.way = asAddress
		return a, schema.Field{In: schema.InHex64}
	}
	fields, encoder, err := gostruct.Compile(reflect.StructOf([]reflect.StructField{{Name: "Value", Type: t.Type}}))
	switch kind := t.Kind(); {
	case err != nil:
		if t.Implements(errorType) {
			a.way = asError
		}
		return a, textField("")
	case kind == reflect.String:
		a.way = asText
	case kind >= reflect.Bool && kind <= reflect.Float64:
		a.way, a.size = asNumber, t.Size()
	default:
		a.way, a.encoder = asEncoded, encoder
	}
	if fields[0].Tag == 0 && (t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(errorType)) {
		fields[0].Tag = schema.StringerTag
	}
	return a, fields[0]
}

func (m *message) takes(args []any) bool {
	if len(args) != len(m.arguments) {
		return false
	}
	for i := range args {
		if partsOf(&args[i]).goType != m.arguments[i].goType {
			return false
		}
	}
	return true
}

func (m *message) appendArguments(dst []byte, format string, args []any) []byte {
	if m.format == "" {
		dst = appendText(dst, format)
	}
	for i := range args {
		switch a, value := &m.arguments[i], partsOf(&args[i]).value; a.way {
		case asText:
			dst = appendText(dst, *(*string)(value))
		case asEncoded:
			dst = a.encoder.Append(dst, value)
		case asError:
			start := len(dst)
			dst = appendError(append(dst, 0, 0), args[i], new(int))
			binary.LittleEndian.PutUint16(dst[start:], uint16(len(dst)-start-2))
		case asLabel:
			dst = appendText(dst, a.label)
		case asNumber:
			dst = append(dst, unsafe.Slice((*byte)(value), a.size)...)
		case asAddress:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(uintptr(value)))
		}
	}
	return dst
}

// appendText cuts a text that no event could hold; its event is then counted as too large.
func appendText(dst []byte, text string) []byte {
	return appendBounded(binary.LittleEndian.AppendUint16(dst, uint16(len(text))), text)
}

func appendBounded(dst []byte, text string) []byte {
	return append(dst, text[:min(len(text), math.MaxUint16+1)]...)
}

package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"
)

// An errorShape says how to get text out of one type of error without calling it.
type errorShape struct {
	label string // what comes first
	parts []errorPart
}

type errorPart struct {
	offset uintptr
	kind   reflect.Kind // a string, an error or a slice of errors
}

var (
	errorType   = reflect.TypeFor[error]()
	errorShapes sync.Map // by the type's word
)

// standardErrors are those whose text is a constant or, if that is empty, their first field.
var standardErrors = func() map[reflect.Type]string {
	plain := errors.New("")
	types := map[reflect.Type]string{}
	for _, err := range []error{
		plain, fmt.Errorf("%w", plain), fmt.Errorf("%w%w", plain, plain), errors.Join(plain), context.DeadlineExceeded, os.ErrDeadlineExceeded,
	} {
		types[reflect.TypeOf(err)] = err.Error()
	}
	return types
}()

func shapeOf(t argumentType) *errorShape {
	if known, ok := errorShapes.Load(t.word); ok {
		return known.(*errorShape)
	}
	shape, body := &errorShape{}, t.Type
	if body.Kind() == reflect.Pointer {
		body = body.Elem()
	}
	text, standard := standardErrors[t.Type]
	if shape.label = text; !standard {
		shape.label = "<" + t.String() + ">"
	}
	for i := 0; body.Kind() == reflect.Struct && i < body.NumField() && (i == 0 || !standard); i++ {
		// Other text may be what Error takes care to leave out, such as a password.
		f := body.Field(i)
		isMessage := f.Type.Kind() == reflect.String && (standard || slices.Contains([]string{"op", "msg", "message"}, strings.ToLower(f.Name)))
		if isMessage || f.Type == errorType || standard && f.Type == reflect.TypeFor[[]error]() {
			shape.parts = append(shape.parts, errorPart{f.Offset, f.Type.Kind()})
		}
	}
	if body.Kind() == reflect.String {
		shape.label, shape.parts = "", []errorPart{{0, reflect.String}}
	}
	errorShapes.Store(t.word, shape)
	return shape
}

// appendError counts the errors that it visits, as they can wrap each other in a circle.
func appendError(dst []byte, err any, visited *int) []byte {
	const mostErrors = 32
	value := partsOf(&err).value
	if *visited++; value == nil {
		return append(dst, "<nil>"...)
	} else if *visited > mostErrors || len(dst) > math.MaxUint16 {
		return append(dst, "..."...)
	}
	switch e := err.(type) {
	case syscall.Errno:
		return append(dst, e.Error()...)
	case *fs.PathError:
		return appendError(appendCause(dst, e.Op, e.Path), e.Err, visited)
	case *os.LinkError:
		return appendError(appendCause(dst, e.Op, e.Old, e.New), e.Err, visited)
	case *os.SyscallError:
		return appendError(appendCause(dst, e.Syscall), e.Err, visited)
	}
	shape, separator := shapeOf(typeOf(&err)), ""
	if dst = append(dst, shape.label...); shape.label != "" {
		separator = " "
	}
	for _, part := range shape.parts {
		switch field := unsafe.Add(value, part.offset); {
		case part.kind == reflect.String && *(*string)(field) != "":
			dst, separator = appendBounded(append(dst, separator...), *(*string)(field)), ": "
		case part.kind == reflect.Interface && *(*error)(field) != nil:
			dst, separator = appendError(append(dst, separator...), *(*error)(field), visited), ": "
		case part.kind == reflect.Slice:
			for _, joined := range *(*[]error)(field) {
				if *visited <= mostErrors {
					dst, separator = appendError(append(dst, separator...), joined, visited), "\n"
				}
			}
		}
	}
	return dst
}

// appendCause appends the words that come before a wrapped error.
func appendCause(dst []byte, words ...string) []byte {
	for _, word := range words {
		dst = append(appendBounded(dst, word), ' ')
	}
	return append(dst[:len(dst)-1], ": "...)
}

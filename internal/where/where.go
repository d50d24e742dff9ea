// Package where evaluates expressions over an event's header and fields.
package where

import (
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/schema/decode"
)

// A Filter is not safe for concurrent use.
type Filter struct {
	program *vm.Program
	machine vm.VM
	names   names
	values  map[string]any
}

// names collects the identifiers in an expression, so that only those are fetched.
type names []string

func (n *names) Visit(node *ast.Node) {
	if identifier, ok := (*node).(*ast.IdentifierNode); ok && !slices.Contains(*n, identifier.Value) {
		*n = append(*n, identifier.Value)
	}
}

// functions are those of expr's that are kept. The rest would hide fields that
// have their names, such as count, type and max.
var functions = []string{"len", "lower", "upper", "abs", "any", "all", "bitand", "date"}

// Compile reads an expression in the language of github.com/expr-lang/expr.
func Compile(source string) (*Filter, error) {
	f := &Filter{values: map[string]any{}}
	options := []expr.Option{expr.AsBool(), expr.DisableAllBuiltins(), expr.Patch(&f.names)}
	for _, name := range functions {
		options = append(options, expr.EnableBuiltin(name))
	}
	var err error
	if f.program, err = expr.Compile(source, options...); err != nil {
		return nil, fmt.Errorf("in the expression %q: %w", source, err)
	}
	return f, nil
}

// Matches is false where the expression has no value, as when it compares a field
// that the event lacks.
func (f *Filter) Matches(e *event.Event) bool {
	for _, name := range f.names {
		f.values[name] = lookUp(e, name)
	}
	result, err := f.machine.Run(f.program, f.values)
	return err == nil && result == true
}

func lookUp(e *event.Event, name string) any {
	switch d := &e.Type.Descriptor; name {
	case "time":
		return time.Unix(0, e.Time).UTC()
	case "provider":
		return e.Type.Provider
	case "provider_guid":
		return e.Type.GUID.String()
	case "event":
		return e.Type.Name
	case "id":
		return int(d.ID)
	case "version":
		return int(d.Version)
	case "level":
		return int(d.Level)
	case "opcode":
		return int(d.Opcode)
	case "task":
		return int(d.Task)
	case "keywords":
		return int(d.Keywords)
	case "pid":
		return e.PID()
	case "tid":
		return e.TID()
	case "activity_id":
		return e.Record.Activity.String()
	case "related_activity_id":
		return e.Related().String()
	case "fields":
		values, _, _ := e.Decode()
		fields := map[string]any{}
		for field := range decode.Each(values) {
			fields[field[0].Field.Name] = asInJSON(decode.Native(field))
		}
		return fields
	}
	if field := e.Field(name); field != nil {
		return asInJSON(decode.Native(field))
	}
	return nil
}

// asInJSON lets a value be compared with what dump shows for it.
func asInJSON(value any) any {
	switch v := value.(type) {
	case time.Duration:
		return int64(v)
	case etw.GUID:
		return v.String()
	case []byte:
		return hex.EncodeToString(v)
	case []any:
		for i := range v {
			v[i] = asInJSON(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = asInJSON(v[name])
		}
	}
	return value
}

package event

import (
	"strconv"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/notes"
	"github.com/etw/etw/internal/schema"
	"github.com/etw/etw/internal/schema/builtin"
	"github.com/etw/etw/internal/schema/catalog"
	"github.com/etw/etw/internal/schema/decode"
	"github.com/etw/etw/internal/schema/tracelogging"
)

// A Resolver finds the types of records, compiling each once. The zero value is
// ready, and is not safe for concurrent use.
type Resolver struct {
	types map[string]*Type
	shape []byte // of the last record, or empty
	key   []byte
	size  int
}

// maxKeyBytes keeps memory flat even if every record is of a new type.
const maxKeyBytes = 2 << 20

// Read makes e, which must be the same each time, the event of an ETL record. The
// caller sets its time and processor.
func (r *Resolver) Read(e *Event, record []byte, pointerSize int) {
	if e.decoded = false; e.Record.Like(r.shape, record) {
		return
	}
	e.Record.Parse(record)
	if e.Record.PointerSize == 0 {
		e.Record.PointerSize = uint8(pointerSize)
	}
	r.shape = r.shape[:0]
	if e.Type == nil || !e.Type.describes(&e.Record) {
		e.Type = r.find(&e.Record)
	} else { // two of a kind are likely to be followed by a third
		r.shape = append(r.shape, e.Record.Shape(record)...)
	}
	e.Record.Traits, e.Record.Schema = nil, nil // Like would leave them stale
}

// A type's key is the record's identity, its form, its traits and its metadata.
// TraceLogging events can share a name and an id, so nothing less would do.
const traitsInKey = 33

func form(record *etl.Record) byte {
	if record.StringOnly {
		return 0
	}
	return byte(record.Kind)
}

func (t *Type) describes(record *etl.Record) bool {
	key, metadataAt := t.key, traitsInKey+len(record.Traits)
	return len(key) == metadataAt+len(record.Schema) && key[traitsInKey-1] == form(record) &&
		key[metadataAt:] == string(record.Schema) && key[:traitsInKey-1] == string(record.Identity[:]) &&
		key[traitsInKey:metadataAt] == string(record.Traits)
}

func (r *Resolver) find(record *etl.Record) *Type {
	r.key = append(append(append(append(r.key[:0], record.Identity[:]...), form(record)), record.Traits...), record.Schema...)
	if t := r.types[string(r.key)]; t != nil {
		return t
	}
	if r.size += len(r.key); r.types == nil || r.size > maxKeyBytes {
		r.types, r.size = map[string]*Type{}, 0
	}
	t := compile(record)
	t.key = string(r.key)
	r.types[t.key] = t
	return t
}

func compile(record *etl.Record) *Type {
	t := &Type{GUID: record.Provider(), Descriptor: record.Descriptor(), SelfDescribing: len(record.Schema) > 0}
	if t.Provider = tracelogging.ProviderName(record.Traits); t.Provider == "" {
		t.Provider = builtin.ProviderName(t.GUID)
	}
	if t.Named = t.Provider != ""; !t.Named {
		t.Provider = t.GUID.String()
	}

	var fields []schema.Field
	known := true
	switch {
	case t.SelfDescribing:
		t.Name, fields, t.fault = tracelogging.Parse(record.Schema)
	case record.StringOnly:
		t.Name, fields = "String", []schema.Field{{Name: "Text", In: schema.InUTF16}}
	default:
		found, _ := new(catalog.Catalog).Find(kindOf(record), t.GUID, t.Descriptor)
		if known = found.Event != nil; known {
			t.Name, fields = found.Event.Name, found.Event.Fields
		}
	}
	if t.Provider == notes.Provider {
		t.Note = t.Name
	}
	switch {
	case known:
		t.Layout = decode.Compile(fields)
	case record.Kind == etl.Event || record.Kind == etl.Message:
		t.Name = "ID(" + strconv.Itoa(int(t.Descriptor.ID)) + ")"
	default:
		t.Name = "Opcode(" + strconv.Itoa(int(t.Descriptor.Opcode)) + ")"
	}
	return t
}

func kindOf(record *etl.Record) schema.Kind {
	switch record.Kind {
	case etl.Event:
		return schema.Manifest
	case etl.Message:
		return schema.WPP
	}
	return schema.Classic
}

// Weight is the size of what the type was compiled from, for caches to go by.
func (t *Type) Weight() int { return len(t.key) }

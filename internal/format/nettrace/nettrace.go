// Package nettrace reads what .NET's EventPipe writes: netperf 3, and nettrace 4 to 6.
// It knows nothing of what events mean.
package nettrace

import (
	"bytes"
	"fmt"
	"time"

	"github.com/etw/etw"
)

const (
	magic      = "Nettrace"
	serializer = "\x14\x00\x00\x00!FastSerialization.1"
)

// Sniff reports whether a stream that starts with these bytes is one that Open reads.
func Sniff(start []byte) bool {
	// Heap dumps and ETLX files share netperf's serializer, and differ in their first object.
	const typeNameAt = len(serializer) + 11
	return bytes.HasPrefix(start, []byte(magic)) ||
		bytes.HasPrefix(start, []byte(serializer)) && len(start) > typeNameAt && bytes.HasPrefix(start[typeNameAt:], []byte("\x05\x00\x00\x00Trace"))
}

// A Header describes a whole stream.
type Header struct {
	Version     int       // 3 is netperf. Version 5 says 4.
	Start       time.Time // to a millisecond
	StartStamp  int64     // taken at Start
	Frequency   int64     // stamps in a second
	PointerSize int
	PID         uint32 // or NoID
	Processors  int
}

// NoID stands for a process, thread or processor that the stream does not give.
const NoID = 1<<32 - 1

// An Event is valid until the next is read. What it points to, but for its payload, stays valid.
type Event struct {
	Metadata          *Metadata
	Stamp             int64
	PID, TID, CPU     uint32
	Activity, Related etw.GUID
	Labels            *Labels // or nil
	Stack             *Stack  // or nil
	Payload           []byte
}

// A Stack is shared by the events that have it, between two sequence points.
type Stack struct {
	Addresses []byte // of 8 bytes each whatever the pointer size, innermost first
	Memo      any    // for the reader's user
}

// Metadata describes a kind of event. That of the runtime's own has no name and no fields.
type Metadata struct {
	Provider   string
	GUID       etw.GUID // zero unless the stream gives it
	Name       string
	Descriptor etw.Descriptor
	HasOpcode  bool
	Fields     []Field
	Memo       any // for the reader's user

	unwanted bool
}

// A Field is a part of a payload.
type Field struct {
	Name    string
	Type    Type
	Element *Field  // of an array
	Count   int     // of a FixedArray
	Members []Field // of an Object
}

// A Type is how a field is stored.
type Type uint8

// The types. Those after Array came with version 6.
const (
	Object Type = 1
	Bool32 Type = iota + 2 // but one byte in self-describing events
	Char16
	Int8
	Uint8
	Int16
	Uint16
	Int32
	Uint32
	Int64
	Uint64
	Float32
	Float64
	Decimal
	DateTime
	GUID
	String // UTF-16, up to a NUL
	Array  // after a 16-bit count
	VarInt
	VarUint
	FixedArray
	Char8
	RelLoc  // 16 bits of offset from the field's end, and 16 of size
	DataLoc // likewise, from the payload's start
	Bool8
)

// Damage is a fault in a stream. All that is sound is read all the same.
type Damage struct {
	Offset int64
	Reason string
	Cut    bool // the stream ends without its end mark
}

func (d *Damage) Error() string { return fmt.Sprintf("at offset %d: %s", d.Offset, d.Reason) }

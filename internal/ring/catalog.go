package ring

import (
	"encoding/binary"
	"runtime"
	"sync/atomic"

	"github.com/etw/etw/internal/wire"
)

// A Description is what all records of a Type share.
type Description struct {
	Identity         [32]byte // the provider's GUID and the descriptor, as in an ETL event header
	Traits, Metadata []byte   // TraceLogging's
	SID              bool     // the session adds the user's id
	Stages           []uint32 // of the rules that take the event, if any of those is not 0
	Stack            []byte   // that all the records have

	base Type // with a Stack, where the rest is described
}

const (
	tagIdentity = 1 + iota
	tagTraits
	tagMetadata
	tagSID
	tagStage
	tagStack
	tagBase
)

func (d *Description) encode() (w wire.Message) {
	if d.base != NoType {
		w.AddUint(tagBase, uint64(d.base))
		w.AddBytes(tagStack, d.Stack)
		return w
	}
	w.AddBytes(tagIdentity, d.Identity[:])
	w.AddBytes(tagTraits, d.Traits)
	w.AddBytes(tagMetadata, d.Metadata)
	w.AddFlag(tagSID, d.SID)
	wire.AddInts(&w, tagStage, d.Stages)
	return w
}

func (d *Description) decode(data []byte) bool {
	err := wire.Each(data, func(tag byte, v wire.Value) {
		switch tag {
		case tagIdentity:
			copy(d.Identity[:], v)
		case tagTraits:
			d.Traits = v
		case tagMetadata:
			d.Metadata = v
		case tagSID:
			d.SID = true
		case tagStage:
			d.Stages = append(d.Stages, uint32(v.Uint()))
		case tagStack:
			d.Stack = v[:len(v)&^7]
		case tagBase:
			d.base = Type(v.Uint())
		}
	})
	return err == nil && (d.base != NoType || startsWithSize(d.Traits) && startsWithSize(d.Metadata))
}

func startsWithSize(metadata []byte) bool {
	return len(metadata) >= 2 && binary.LittleEndian.Uint16(metadata) == uint16(len(metadata))
}

// The catalog holds each description once: a 32-bit length, a 32-bit checksum
// and the bytes, starting at a multiple of catalogUnit. That multiple is its Type.
const (
	catalogUnit   = 64
	catalogHeader = 8
)

// checksum is FNV-1a.
func checksum(data []byte) uint32 {
	sum := uint32(2166136261)
	for _, b := range data {
		sum = (sum ^ uint32(b)) * 16777619
	}
	return sum
}

type catalogWriter struct {
	lock   atomic.Bool // a pinned goroutine takes it too, and so cannot use a mutex
	memory []byte
	end    int
	types  map[string]Type
}

func (c *catalogWriter) declare(description []byte) Type {
	for !c.lock.CompareAndSwap(false, true) {
		runtime.Gosched()
	}
	defer c.lock.Store(false)
	t, known := c.types[string(description)]
	if !known {
		if t = c.add(description); t != NoType {
			c.types[string(description)] = t
		}
	}
	return t
}

func (c *catalogWriter) add(description []byte) Type {
	start := (c.end + catalogUnit) &^ (catalogUnit - 1)
	end := start + catalogHeader + len(description)
	if end > len(c.memory)-catalogUnit { // the last unit's number marks links
		return NoType
	}
	binary.LittleEndian.PutUint32(c.memory[start:], uint32(len(description)))
	binary.LittleEndian.PutUint32(c.memory[start+4:], checksum(description))
	copy(c.memory[start+catalogHeader:], description)
	c.end = end
	return Type(start / catalogUnit)
}

type catalogReader struct {
	memory []byte
	copied int // bounds the work that overlapping entries can cause
}

func (c *catalogReader) describe(t Type) (Description, bool) {
	d, ok := c.entry(t)
	if !ok || d.base == NoType {
		return d, ok
	}
	base, ok := c.entry(d.base)
	base.Stack = d.Stack
	return base, ok && base.base == NoType
}

func (c *catalogReader) entry(t Type) (d Description, ok bool) {
	entry := c.memory[int(t)*catalogUnit:]
	length := uint64(binary.LittleEndian.Uint32(entry))
	if length > uint64(len(entry)-catalogHeader) || c.copied > 16*catalogSize {
		return d, false
	}
	c.copied += int(length)
	description := append([]byte(nil), entry[catalogHeader:catalogHeader+length]...)
	ok = checksum(description) == binary.LittleEndian.Uint32(entry[4:]) && d.decode(description)
	return d, ok
}

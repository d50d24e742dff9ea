// Package etlwrite produces ETL records, buffers and files.
package etlwrite

import (
	"encoding/binary"

	"github.com/etw/etw/internal/format/etl"
)

var le = binary.LittleEndian

// A Template is what all records of one event in one process share: the event
// header and the extended items.
type Template struct{ prefix []byte }

// NewTemplate makes the template of a self-describing event. sid may be nil.
func NewTemplate(identity [32]byte, pid uint32, sid, traits, metadata []byte) Template {
	prefix := make([]byte, etl.EventHeaderSize)
	prefix[2], prefix[3], prefix[etl.EventFlagsAt] = etl.TypeEvent64, etl.EventMarker, etl.EventHasItems
	le.PutUint32(prefix[etl.ProcessAt:], pid)
	copy(prefix[etl.ProviderAt:], identity[:])
	if sid != nil {
		prefix = appendItem(prefix, etl.ItemSID, moreItems, nil, sid)
	}
	prefix = appendItem(prefix, etl.ItemTraits, moreItems, nil, traits)
	return Template{appendItem(prefix, etl.ItemSchema, lastItem, nil, metadata)}
}

const lastItem, moreItems = 0, 1

var zeros [8]byte

func appendItem(dst []byte, itemType, more uint64, head, data []byte) []byte {
	size := len(head) + len(data)
	dst = le.AppendUint64(dst, uint64(uint16(etl.ItemHeaderSize+etl.Align(size)))|itemType<<16|more<<32|uint64(size)<<48)
	return append(append(append(dst, head...), data...), zeros[:etl.Align(size)-size]...)
}

// WithStack returns the template of records that all have this stack.
func (t Template) WithStack(stack []byte) Template {
	extras := &Extras{Stack: stack}
	prefix := make([]byte, t.Size(0, extras))
	t.putPrefix(prefix, extras)
	return Template{prefix}
}

// Prefix is what comes before the payload in a record with no extras, less its
// size, thread and stamp. It is only lent.
func (t Template) Prefix() []byte { return t.prefix }

// Extras are the parts that only some records have. Stack is 8-byte addresses.
type Extras struct{ Activity, Related, Stack []byte }

// Size is that of a record, before alignment.
func (t Template) Size(payload int, extras *Extras) int {
	size := len(t.prefix) + payload
	if len(extras.Related) > 0 {
		size += etl.ItemHeaderSize + len(extras.Related)
	}
	if len(extras.Stack) > 0 {
		size += etl.ItemHeaderSize + len(zeros) + len(extras.Stack)
	}
	return size
}

// Put fills dst, whose length is Size. It needs the capacity to pad the record.
func (t Template) Put(dst []byte, stamp int64, tid uint32, payload []byte, extras *Extras) {
	end := etl.Align(len(dst))
	*(*[8]byte)(dst[end-8 : end]) = zeros
	t.putPrefix(dst, extras)
	copy(dst[len(dst)-len(payload):], payload)
	header := (*[etl.EventHeaderSize]byte)(dst)
	le.PutUint16(header[:], uint16(len(dst)))
	le.PutUint32(header[etl.ThreadAt:], tid)
	le.PutUint64(header[etl.StampAt:], uint64(stamp))
}

func (t Template) putPrefix(dst []byte, extras *Extras) {
	out := dst[:copy(dst, t.prefix[:etl.EventHeaderSize])]
	copy(out[etl.ActivityAt:], extras.Activity)
	if len(extras.Related) > 0 {
		out = appendItem(out, etl.ItemRelatedActivity, moreItems, nil, extras.Related)
	}
	if len(extras.Stack) > 0 {
		matchID := zeros[:] // none: the stack is in one piece
		out = appendItem(out, etl.ItemStack64, moreItems, matchID, extras.Stack)
	}
	copy(dst[len(out):], t.prefix[etl.EventHeaderSize:])
}

// Record returns a new record, with the capacity to pad it.
func (t Template) Record(stamp int64, tid uint32, payload []byte, extras *Extras) []byte {
	size := t.Size(len(payload), extras)
	record := make([]byte, size, etl.Align(size))
	t.Put(record, stamp, tid, payload, extras)
	return record
}

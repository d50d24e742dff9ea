package provider

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/format/etl/etlwrite"
	"github.com/etw/etw/internal/goruntime"
	"github.com/etw/etw/internal/private"
	"github.com/etw/etw/internal/ring"
)

// routes are where an event goes. They are replaced, never changed.
type routes struct {
	list   []route
	direct bool // the fields can be copied straight to every route
	stacks bool // some route wants a stack
}

// A route leads to a session's shared memory, or to a private session's file.
type route struct {
	writer *ring.Writer
	tag    ring.Tag

	file     *private.File
	template etlwrite.Template
}

// emit is the write path. Stacks count on it being called two frames below the user.
//
//go:noinline
func (d *declaration) emit(value unsafe.Pointer, activity, related *etw.GUID) {
	routes := (*routes)(atomic.LoadPointer(&d.routes))
	switch {
	case routes == nil:
	case !routes.direct:
		d.emitEncoded(routes, value, activity, related)
	case routes.stacks || activity != nil:
		size := d.encoder.Size(value)
		for i := range routes.list {
			routes.list[i].put(d, value, nil, size, activity, related, 2)
		}
	default:
		size := d.encoder.Size(value)
		for i := range routes.list {
			if lane, data := routes.list[i].writer.Begin(routes.list[i].tag, size); lane != nil {
				d.encoder.Put(data, value)
				lane.Commit()
			}
		}
	}
}

type scratch struct {
	payload []byte
	frames  [goruntime.MaxFrames]uint64
}

var scratches = sync.Pool{New: func() any { return &scratch{payload: make([]byte, 0, 1024)} }}

// emitEncoded encodes before it pins, as that may take long or see the value change.
//
//go:noinline
func (d *declaration) emitEncoded(routes *routes, value unsafe.Pointer, activity, related *etw.GUID) {
	s := scratches.Get().(*scratch)
	s.payload = d.encoder.Append(s.payload[:0], value)
	for i := range routes.list {
		r := &routes.list[i]
		if r.file == nil {
			r.put(d, nil, s.payload, len(s.payload), activity, related, 3)
			continue
		}
		extras := etlwrite.Extras{Activity: guidBytes(activity), Related: guidBytes(related)}
		if r.tag&ring.HasStack != 0 {
			extras.Stack = unsafe.Slice((*byte)(unsafe.Pointer(&s.frames)), 8*goruntime.Callers(2, s.frames[:]))
		}
		r.file.Write(r.template, s.payload, &extras)
	}
	scratches.Put(s)
}

func guidBytes(guid *etw.GUID) []byte {
	if guid == nil {
		return nil
	}
	return guid[:]
}

// put writes a record with any of the optional parts. Its payload is value's, or
// else encoded. skip is the number of our frames above this one.
//
//go:noinline
//go:nocheckptr
func (r *route) put(d *declaration, value unsafe.Pointer, encoded []byte, size int, activity, related *etw.GUID, skip int) {
	tag, start, frames := r.tag, 0, 0
	if activity != nil {
		tag, start = tag|ring.HasActivity, len(activity)
	}
	if related != nil {
		tag, start = tag|ring.HasRelated, start+len(related)
	}
	end := start + size
	room := end
	if tag&ring.HasStack != 0 {
		frames = min(goruntime.MaxFrames, max(ring.MaxData-end-2, 0)/8)
		room += 8*frames + 2
	}
	lane, data := r.writer.Begin(tag, room)
	if lane == nil {
		return
	}
	if activity != nil {
		*(*etw.GUID)(data) = *activity
	}
	if related != nil {
		*(*etw.GUID)(unsafe.Add(data, start-len(related))) = *related
	}
	if value != nil {
		d.encoder.Put(unsafe.Add(data, start), value)
	} else {
		copy(unsafe.Slice((*byte)(unsafe.Add(data, start)), size), encoded)
	}
	if tag&ring.HasStack != 0 {
		frames = goruntime.Callers(skip, unsafe.Slice((*uint64)(unsafe.Add(data, end)), frames))
		end += 8 * frames
		binary.LittleEndian.PutUint16((*[2]byte)(unsafe.Add(data, end))[:], uint16(frames))
		lane.Shorten(data, end+2)
	}
	lane.Commit()
}

package gostruct

import "unsafe"

// Overrun is how far Put may write beyond the payload, and read beyond the value.
// Moving whole words, whatever the fields' sizes, takes no call.
const Overrun = 8

const blockSize = 16

type block = [blockSize]byte

// A move is a step of a flat value: up to a word of bytes, or a string or slice.
type move struct {
	offset  uintptr
	size    uintptr
	element uintptr // the size of a list's; 0 for bytes
}

// maxFlatBytes leaves large arrays to Append, which copies them faster.
const maxFlatBytes = 256

func (e *Encoder) addMoves(s step) {
	switch {
	case s.op == copyBytes && s.size <= maxFlatBytes:
		for done := uintptr(0); done < s.size; done += Overrun {
			e.moves = append(e.moves, move{offset: s.offset + done, size: min(s.size-done, Overrun)})
		}
		e.fixed += int(s.size)
	case s.op == copyCounted:
		m := move{offset: s.offset, element: s.size}
		e.moves, e.lists = append(e.moves, m), append(e.lists, m)
		e.fixed += 2
	default:
		e.Flat = false
	}
}

// Size measures a flat value's payload.
func (e *Encoder) Size(value unsafe.Pointer) int {
	if e.manifest {
		return e.manifestSize(value)
	}
	size := e.fixed
	for _, m := range e.lists {
		size += (*list)(unsafe.Add(value, m.offset)).length * int(m.element)
	}
	return size
}

// Put writes a flat value's payload to dst and returns its size, or -1 if that is
// more than room, which is at most 65535. Overrun bytes after the value must be readable.
//
//go:nocheckptr
//go:norace
func (e *Encoder) Put(dst, value unsafe.Pointer, room int) int {
	total := e.fixed
	if total > room {
		return -1
	}
	if e.manifest {
		return e.putManifest(dst, value, room)
	}
	moves := e.moves
	for i := range moves {
		m := &moves[i]
		src := unsafe.Add(value, m.offset)
		if m.element == 0 {
			// A load that is wider than the store before it has to wait for that store.
			if m.size <= 4 {
				*(*uint32)(dst) = *(*uint32)(src)
			} else {
				*(*uint64)(dst) = *(*uint64)(src)
			}
			dst = unsafe.Add(dst, m.size)
			continue
		}
		l := *(*list)(src)
		*(*uint16)(dst) = uint16(l.length)
		dst = unsafe.Add(dst, 2)
		size := m.element * uintptr(l.length)
		if total += int(size); total > room {
			return -1
		}

		// A list may end a page, so its last move overlaps rather than overruns.
		switch src = l.data; {
		case size >= blockSize:
			last := size - blockSize
			for at := uintptr(0); at < last; at += blockSize {
				*(*block)(unsafe.Add(dst, at)) = *(*block)(unsafe.Add(src, at))
			}
			*(*block)(unsafe.Add(dst, last)) = *(*block)(unsafe.Add(src, last))
		case size >= 8:
			*(*uint64)(dst) = *(*uint64)(src)
			*(*uint64)(unsafe.Add(dst, size-8)) = *(*uint64)(unsafe.Add(src, size-8))
		case size >= 4:
			*(*uint32)(dst) = *(*uint32)(src)
			*(*uint32)(unsafe.Add(dst, size-4)) = *(*uint32)(unsafe.Add(src, size-4))
		default:
			for at := range size {
				*(*byte)(unsafe.Add(dst, at)) = *(*byte)(unsafe.Add(src, at))
			}
		}
		dst = unsafe.Add(dst, size)
	}
	return total
}

package gostruct

import "unsafe"

// A stroke is a step of a flat value that is laid out by a manifest.
type stroke struct {
	form         form // plain, bool32, ansi, wide, or slice for an amount and the one list after it
	offset, size uintptr

	element, most uintptr // of a slice, whose size is that of its amount
}

// flatten makes strokes of the parts, unless some part needs more than copying.
func (e *Encoder) flatten() {
	for i := 0; i < len(e.parts); i++ {
		p := &e.parts[i]
		switch {
		case p.form == plain && p.size <= maxFlatBytes:
			for done := uintptr(0); done < p.size; done += Overrun {
				e.addStroke(stroke{form: plain, offset: p.offset + done, size: min(p.size-done, Overrun)})
			}
		case p.form == bool32:
			e.addStroke(stroke{form: bool32, offset: p.offset, size: 4})
		case p.form == ansi && p.amount == natural && p.source == 0:
			e.addStroke(stroke{form: ansi, offset: p.offset, size: 1})
		case p.form == wide && p.amount == natural && p.source == 0:
			e.addStroke(stroke{form: wide, offset: p.offset, size: 2})
		case len(p.users) == 1 && p.users[0] == &e.parts[i+1] && p.users[0].packedSize() != 0:
			i++
			e.addStroke(stroke{slice, e.parts[i].offset, p.size, e.parts[i].packedSize(), uintptr(min(p.most(), maxPayload+1))})
		default:
			e.Flat = false
		}
	}
}

// addStroke takes one whose size is what it writes whatever the value.
func (e *Encoder) addStroke(s stroke) {
	e.strokes, e.fixed = append(e.strokes, s), e.fixed+int(s.size)
}

// packedSize is the size of a list's elements if they are written as they are, or else 0.
func (p *part) packedSize() uintptr {
	switch {
	case p.form == binaryData:
		return 1
	case p.form == slice && p.members[0].form == plain:
		return p.size
	}
	return 0
}

func (e *Encoder) manifestSize(value unsafe.Pointer) int {
	size := e.fixed
	for i := range e.strokes {
		switch s := &e.strokes[i]; s.form {
		case ansi:
			size += len(*(*string)(unsafe.Add(value, s.offset)))
		case wide:
			size += 2 * utf16Length(*(*string)(unsafe.Add(value, s.offset)))
		case slice:
			size += int(min(uintptr((*list)(unsafe.Add(value, s.offset)).length), s.most) * s.element)
		}
	}
	return size
}

const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// putManifest is Put. It moves text a word at a time, and looks for what needs more
// care as it goes. Text may end a page, so its last word overlaps rather than overruns.
//
//go:nocheckptr
//go:norace
func (e *Encoder) putManifest(dst, value unsafe.Pointer, room int) int {
	total, strokes := e.fixed, e.strokes
	for i := range strokes {
		s := &strokes[i]
		src := unsafe.Add(value, s.offset)
		if s.form == plain {
			if s.size <= 4 { // as in Put
				*(*uint32)(dst) = *(*uint32)(src)
			} else {
				*(*uint64)(dst) = *(*uint64)(src)
			}
			dst = unsafe.Add(dst, s.size)
			continue
		}
		size := -1
		switch s.form {
		case bool32:
			*(*uint32)(dst), size = uint32(*(*uint8)(src)), 0
		case ansi:
			if l := *(*list)(src); l.length >= 8 && l.length <= room-total {
				size = l.length
				var nuls uint64
				for at := 0; ; at += 8 {
					at = min(at, l.length-8)
					word := *(*uint64)(unsafe.Add(l.data, at))
					*(*uint64)(unsafe.Add(dst, at)), nuls = word, nuls|(word-lowBits)&^word
					if at == l.length-8 {
						break
					}
				}
				if *(*byte)(unsafe.Add(dst, size)) = 0; nuls&highBits != 0 {
					size = -1
				}
			}
		case wide:
			if l := *(*list)(src); l.length >= 4 && 2*l.length <= room-total {
				size = 2 * l.length
				var unusual uint32 // a NUL, or more than ASCII
				for at := 0; ; at += 4 {
					at = min(at, l.length-4)
					word := *(*uint32)(unsafe.Add(l.data, at))
					*(*uint64)(unsafe.Add(dst, 2*at)), unusual = widen(word), unusual|word|(word-lowBits>>32)
					if at == l.length-4 {
						break
					}
				}
				if *(*uint16)(unsafe.Add(dst, size)) = 0; unusual&(highBits>>32) != 0 {
					size = -1
				}
			}
		}
		if size < 0 {
			if size = s.putCarefully(dst, src, room-total); size < 0 {
				return -1
			}
		}
		dst, total = unsafe.Add(dst, uintptr(size)+s.size), total+size
	}
	return total
}

// widen turns four ASCII characters into UTF-16.
func widen(word uint32) uint64 {
	x := uint64(word)
	x = (x<<16 | x) & 0x0000ffff0000ffff
	return (x<<8 | x) & 0x00ff00ff00ff00ff
}

// putCarefully returns the bytes that it wrote beyond the stroke's size, or -1 if they exceed room.
//
//go:nocheckptr
//go:norace
func (s *stroke) putCarefully(dst, src unsafe.Pointer, room int) int {
	if s.form == slice {
		l := *(*list)(src)
		count := min(uintptr(l.length), s.most)
		size := int(count * s.element)
		if size > room {
			return -1
		}
		*(*uint64)(dst) = uint64(count)
		return copy(unsafe.Slice((*byte)(unsafe.Add(dst, s.size)), size), unsafe.Slice((*byte)(l.data), size))
	}
	text := *(*string)(src)
	out := unsafe.Slice((*byte)(dst), room+int(s.size))[:0]
	switch {
	case s.form == ansi && len(text) <= room:
		out = append(appendANSI(out, text, natural), 0)
	case s.form == wide && (2*len(text) <= room || len(text) <= 3*room && 2*utf16Length(text) <= room):
		out = append(appendUTF16(out, text, natural), 0, 0)
	default:
		return -1
	}
	return len(out) - int(s.size)
}

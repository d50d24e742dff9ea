package xpress

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

const hashBits = 12

// A Compressor holds a table to reuse. The zero value is ready.
type Compressor struct {
	// Where four bytes were last seen, modulo 65536. Entries left by earlier
	// input do no harm, as every candidate is compared.
	recent [1 << hashBits]uint16
}

// Append appends src, compressed, to dst.
//
// Trace records mostly repeat the one before, so it first tries the distance of
// the last match, and takes ever longer strides through bytes that do not match.
func (c *Compressor) Append(dst, src []byte) []byte {
	dst = slices.Grow(dst, len(src)+len(src)/8+2*wordFlags)
	e := emitter{out: dst[:cap(dst)], flagsAt: len(dst), at: len(dst) + 4, free: wordFlags}
	written, repeat := 0, 1
	for at, misses := 1, 0; at+8 <= len(src); {
		word := load32(src, at)
		slot := &c.recent[word*0x9e3779b1>>(32-hashBits)]
		distance := int(uint16(at) - *slot)
		*slot = uint16(at)
		if load32(src, at-repeat) == word {
			distance = repeat
		} else if uint(distance-1) >= uint(min(at, maxDistance)) || load32(src, at-distance) != word {
			misses++
			at += 1 + min(misses>>1, 15)
			continue
		}

		end := at + 4 + commonPrefix(src[at+4:], src[at+4-distance:])
		for at > written && at > distance && src[at-1] == src[at-1-distance] {
			at--
		}
		e.literals(src, written, at)
		e.match(distance, end-at)
		if end-at > 8 {
			repeat = distance
		}
		written, at, misses = end, end+1, 0
	}
	e.literals(src, written, len(src))
	return e.finish()
}

func load32(data []byte, at int) uint32 { return binary.LittleEndian.Uint32(data[at : at+4]) }

// commonPrefix needs earlier to be at least as long as text.
func commonPrefix(text, earlier []byte) (n int) {
	earlier = earlier[:len(text)]
	for ; n+32 <= len(text); n += 32 {
		a, b := (*[32]byte)(text[n:]), (*[32]byte)(earlier[n:])
		if differ(a[:], b[:])|differ(a[8:], b[8:])|differ(a[16:], b[16:])|differ(a[24:], b[24:]) != 0 {
			break
		}
	}
	for ; n+8 <= len(text); n += 8 {
		if difference := differ(text[n:n+8], earlier[n:n+8]); difference != 0 {
			return n + bits.TrailingZeros64(difference)/8
		}
	}
	for n < len(text) && text[n] == earlier[n] {
		n++
	}
	return n
}

func differ(a, b []byte) uint64 { return binary.LittleEndian.Uint64(a) ^ binary.LittleEndian.Uint64(b) }

// An emitter writes items into room that is known to be enough.
type emitter struct {
	out      []byte
	at       int
	flags    uint64
	flagsAt  int
	free     int // flags left in the word; never 0 between items
	nibbleAt int // a byte whose high half is unused, or 0
}

func (e *emitter) addFlags(count int, value uint64) {
	e.flags = e.flags<<(count&63) | value
	if e.free -= count; e.free == 0 {
		binary.LittleEndian.PutUint32(e.out[e.flagsAt:], uint32(e.flags))
		e.flagsAt, e.at, e.free = e.at, e.at+4, wordFlags
	}
}

func (e *emitter) literals(src []byte, from, to int) {
	for from < to {
		run := min(to-from, e.free)
		if from+wordFlags <= len(src) {
			out, in := (*[32]byte)(e.out[e.at:]), (*[32]byte)(src[from:])
			*(*[16]byte)(out[:]) = *(*[16]byte)(in[:])
			*(*[16]byte)(out[16:]) = *(*[16]byte)(in[16:])
		} else {
			copy(e.out[e.at:], src[from:from+run])
		}
		e.at, from = e.at+run, from+run
		e.addFlags(run, 0)
	}
}

func (e *emitter) match(distance, length int) {
	length -= minMatch
	out := binary.LittleEndian.AppendUint16(e.out[:e.at], uint16((distance-1)<<3|min(length, 7)))
	if length >= 7 {
		nibble := byte(min(length-7, 15))
		if e.nibbleAt == 0 {
			e.nibbleAt = len(out)
			out = append(out, nibble)
		} else {
			out[e.nibbleAt] |= nibble << 4
			e.nibbleAt = 0
		}
		switch extra := length - 7 - 15; {
		case extra < 0:
		case extra < 255:
			out = append(out, byte(extra))
		case length <= math.MaxUint16:
			out = binary.LittleEndian.AppendUint16(append(out, 255), uint16(length))
		default:
			out = binary.LittleEndian.AppendUint32(append(out, 255, 0, 0), uint32(length))
		}
	}
	e.at = len(out)
	e.addFlags(1, 1)
}

// finish sets the unused flags: a match with no bytes left ends the stream.
func (e *emitter) finish() []byte {
	binary.LittleEndian.PutUint32(e.out[e.flagsAt:], uint32(e.flags<<e.free|(1<<e.free-1)))
	return e.out[:e.at]
}

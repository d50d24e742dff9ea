// Package xpress is plain LZ77 Xpress (MS-XCA), which compresses ETL buffers.
//
// A stream is 32-bit words of flags, each followed by its 32 items. A 0 flag is a
// literal byte. A 1 is a match: 13 bits of distance and 3 of length, which a
// shared nibble, a byte, and then 16 or 32 bits can extend.
package xpress

import (
	"encoding/binary"
	"math/bits"
)

const (
	minMatch    = 3
	maxDistance = 1 << 13
	wordFlags   = 32
)

// Expand fills dst from src, and returns how many bytes it could. That is fewer
// than len(dst) if src is cut or damaged, and the rest of dst is then undefined.
func Expand(dst, src []byte) int {
	in, out := 0, 0
	sharedNibble := -1
	for in+4 <= len(src) {
		// The bit below the flags ends a run of literals at the end of the word.
		flags := uint64(binary.LittleEndian.Uint32(src[in:]))<<32 | 1<<31
		in += 4
		for {
			run := bits.LeadingZeros64(flags)
			if in+wordFlags <= len(src) && out+wordFlags <= len(dst) {
				*(*[16]byte)(dst[out:]) = *(*[16]byte)(src[in:])
				*(*[16]byte)(dst[out+16:]) = *(*[16]byte)(src[in+16:])
			} else if n := copy(dst[out:], src[in:min(in+run, len(src))]); n < run {
				return out + n
			}
			in, out = in+run, out+run
			if flags <<= run + 1; flags == 0 {
				break
			}

			if in+2 > len(src) {
				return out
			}
			match := int(binary.LittleEndian.Uint16(src[in:]))
			distance, length := match>>3+1, match&7
			in += 2
			if length == 7 {
				nibble := sharedNibble
				if sharedNibble = -1; nibble < 0 {
					if in == len(src) {
						return out
					}
					nibble, sharedNibble = int(src[in]&15), int(src[in]>>4)
					in++
				}
				if length += nibble; nibble == 15 {
					var size int
					if length, size = longLength(src[in:]); size == 0 {
						return out
					}
					in += size
				}
			}
			if distance > out {
				return out
			}

			end := out + min(length+minMatch, len(dst)-out)
			if from := out - distance; distance >= 16 && end-out <= 32 && out+32 <= len(dst) {
				*(*[16]byte)(dst[out:]) = *(*[16]byte)(dst[from:])
				*(*[16]byte)(dst[out+16:]) = *(*[16]byte)(dst[from+16:])
				out = end
			} else {
				for out < end {
					out += copy(dst[out:end], dst[from:out])
				}
			}
			if out == len(dst) {
				return out
			}
		}
	}
	return out
}

// longLength reads what follows a nibble of 15. Its size is 0 if it is cut.
func longLength(src []byte) (length, size int) {
	switch {
	case len(src) >= 1 && src[0] != 255:
		return 7 + 15 + int(src[0]), 1
	case len(src) >= 3 && src[1]|src[2] != 0:
		return int(binary.LittleEndian.Uint16(src[1:])), 3
	case len(src) >= 7:
		return int(min(binary.LittleEndian.Uint32(src[3:]), 1<<30)), 7
	}
	return 0, 0
}

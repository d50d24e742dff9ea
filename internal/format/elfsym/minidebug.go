package elfsym

import (
	"bytes"
	"hash/crc32"

	"github.com/ulikunitz/xz"
)

// miniDebugInfo returns the compressed file of symbols that Fedora leaves in its binaries, or nil.
func (f *File) miniDebugInfo() *File {
	packed := f.data(f.section(".gnu_debugdata"))
	if !hasModestDictionary(packed) {
		return nil
	}
	expanded, err := xz.ReaderConfig{SingleStream: true}.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data := f.expand(expanded)
	inner, _ := Open(bytes.NewReader(data), int64(len(data)))
	return inner
}

// hasModestDictionary looks at every possible block header of an xz stream, as the
// library allocates the dictionary that one asks for.
func hasModestDictionary(packed []byte) bool {
	const lzma2, propertiesSize, dictionaryOf64MB = 0x21, 1, 28
	blocks := 0
	for at := 12; at+8 <= len(packed); at += 4 {
		end := at + 4*int(packed[at])
		if end == at || end+4 > len(packed) || packed[at+1]&0x3f != 0 || crc32.ChecksumIEEE(packed[at:end]) != le.Uint32(packed[end:]) {
			continue
		}
		filter := bytes.TrimRight(packed[at:end], "\x00")
		if n := len(filter); n < 5 || filter[n-3] != lzma2 || filter[n-2] != propertiesSize || filter[n-1] > dictionaryOf64MB {
			return false
		}
		blocks++
	}
	return blocks > 0 && blocks <= 16
}

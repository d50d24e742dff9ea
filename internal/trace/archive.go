package trace

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/etw/etw/internal/format/etl/etlread"
)

func isZip(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("PK\x05\x06"))
}

func openArchive(name string, c content) (inputs []*Input, err error) {
	archive, err := zip.NewReader(c, c.size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return openCutArchive(name, c)
	}
	var packed uint64
	for _, member := range archive.File {
		if !isTraceName(member.Name) {
			continue
		}
		if packed += member.CompressedSize64; packed > uint64(c.size) {
			return inputs, fmt.Errorf("%s: the files in this zip archive overlap", name)
		}
		reader, err := member.Open()
		if err != nil {
			return inputs, fmt.Errorf("%s: %s: %w", name, member.Name, err)
		}
		opened, err := openStream(name+": "+member.Name, reader, false)
		if inputs = append(inputs, opened...); err != nil {
			return inputs, err
		}
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%s is a zip archive with no .etl file in it", name)
	}
	return inputs, nil
}

// isTraceName passes over the resource forks that macOS adds to an archive.
func isTraceName(member string) bool {
	return strings.HasSuffix(strings.ToLower(member), ".etl") && !strings.HasPrefix(member, "__MACOSX/")
}

// openCutArchive does without the directory at the end, by reading the first file.
func openCutArchive(name string, c content) ([]*Input, error) {
	damage := &Damage{name, c.size, "the zip archive is cut short or damaged"}
	var header [30]byte
	if _, err := c.ReadAt(header[:], 0); err != nil {
		return nil, damage
	}
	field := func(at int) int64 { return int64(binary.LittleEndian.Uint16(header[at:])) }
	method, nameLength, extraLength := field(8), field(26), field(28)
	var reader io.Reader = io.NewSectionReader(c, int64(len(header))+nameLength+extraLength, c.size)
	if method == int64(zip.Deflate) {
		reader = flate.NewReader(reader)
	}
	inputs, err := openStream(name, reader, false)
	if err != nil {
		return nil, damage
	}
	inputs[0].failAtEnd(&etlread.Damage{Offset: damage.Offset, Reason: damage.Reason})
	return inputs, nil
}

package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A column holds the values of one page, or if it is shared those of the group's keys.
type column struct {
	Column
	numbers []int64
	bytes   []byte // each after its length

	// The rows from start up to end have values, and levels tells of those before.
	levels     []byte
	start, end int

	pages
	values      int64 // in pages, as are these
	least, most int64
}

// pages are compressed, with their headers.
type pages struct {
	data      []byte
	plainSize int
}

func (c *column) mark(row int) {
	if row != c.end && !c.Shared {
		c.skipTo(row)
	}
	c.end = row + 1
}

// skipTo ends the run of values, and adds one of nulls.
func (c *column) skipTo(row int) {
	for level, count := range [...]int{c.end - c.start, row - c.end} {
		if count > 0 {
			c.levels = append(binary.AppendUvarint(c.levels, uint64(count)<<1), byte(1-level))
		}
	}
	c.values += int64(c.end - c.start)
	c.start, c.end = row, row
}

// An encoder has the memory that making a page needs.
type encoder struct{ body, encoded, compressed []byte }

func (e *encoder) appendValues(c *column, rows int) {
	first := c.values == 0 && len(c.numbers) > 0
	c.skipTo(rows)
	e.body = append(binary.LittleEndian.AppendUint32(e.body[:0], uint32(len(c.levels))), c.levels...)
	switch c.Kind {
	case Int, Time:
		e.encoded, _ = new(delta.BinaryPackedEncoding).EncodeInt64(e.encoded, c.numbers) // it cannot fail
		e.body = append(e.body, e.encoded...)
	case Bool:
		for eight := range slices.Chunk(c.numbers, 8) {
			var bits byte
			for i, set := range eight {
				bits |= byte(set) << i
			}
			e.body = append(e.body, bits)
		}
	default:
		e.body = append(e.body, c.bytes...)
	}
	if c.Kind == Time && len(c.numbers) > 0 {
		if first {
			c.least, c.most = c.numbers[0], c.numbers[0]
		}
		c.least, c.most = min(c.least, slices.Min(c.numbers)), max(c.most, slices.Max(c.numbers))
	}
	e.appendPage(&c.pages, dataHeader(rows, c.encoding()), e.body)
	c.numbers, c.bytes, c.levels, c.start, c.end = c.numbers[:0], c.bytes[:0], c.levels[:0], 0, 0
}

func (e *encoder) appendKeys(to *pages, keys []int32) {
	e.encoded, _ = new(rle.DictionaryEncoding).EncodeInt32(e.encoded, keys) // none is negative
	e.appendPage(to, dataHeader(len(keys), format.RLEDictionary), e.encoded)
}

func (e *encoder) dictionary(c *column, count int) (page pages) {
	for _, number := range c.numbers {
		c.bytes = binary.LittleEndian.AppendUint64(c.bytes, uint64(number))
	}
	header := format.DictionaryPageHeader{NumValues: int32(count), Encoding: format.Plain}
	e.appendPage(&page, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, c.bytes)
	return page
}

func (e *encoder) appendPage(to *pages, header format.PageHeader, body []byte) {
	e.compressed = s2.EncodeSnappy(e.compressed, body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(e.compressed))
	head := marshal(&header)
	to.data, to.plainSize = append(append(to.data, head...), e.compressed...), to.plainSize+len(head)+len(body)
}

func dataHeader(rows int, encoding format.Encoding) format.PageHeader {
	return format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(rows), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	})}
}

func (c *Column) encoding() format.Encoding {
	switch {
	case c.Shared:
		return format.RLEDictionary
	case c.Kind == Int || c.Kind == Time:
		return format.DeltaBinaryPacked
	}
	return format.Plain
}

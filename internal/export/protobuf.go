package export

import (
	"encoding/binary"
	"math"
	"slices"
)

// A protobuf is a message being encoded. Its methods take the numbers of fields.
type protobuf []byte

func (p *protobuf) key(field int, wireType uint64) {
	*p = binary.AppendUvarint(*p, uint64(field)<<3|wireType)
}

func (p *protobuf) uint(field int, value uint64) {
	p.key(field, 0)
	*p = binary.AppendUvarint(*p, value)
}

func (p *protobuf) int(field, value int) { p.uint(field, uint64(value)) }

func (p *protobuf) double(field int, value float64) {
	p.key(field, 1)
	*p = binary.LittleEndian.AppendUint64(*p, math.Float64bits(value))
}

func (p *protobuf) text(field int, value string) {
	p.key(field, 2)
	*p = append(binary.AppendUvarint(*p, uint64(len(value))), value...)
}

// message makes a field of whatever fill adds.
func (p *protobuf) message(field int, fill func()) {
	p.key(field, 2)
	*p = append(*p, 0)
	start := len(*p)
	fill()
	var length [binary.MaxVarintLen64]byte
	size := binary.PutUvarint(length[:], uint64(len(*p)-start))
	*p = slices.Replace(*p, start-1, start, length[:size]...)
}

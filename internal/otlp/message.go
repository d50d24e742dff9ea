// Package otlp turns events into OpenTelemetry's logs and activities into its spans, for a
// collector or a file. It writes the few messages itself: generated ones would allocate
// for every attribute, and register themselves at each start of the program.
package otlp

import (
	"encoding/binary"
	"iter"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of fields, from opentelemetry-proto. Logs and spans are wrapped alike.
const (
	requestResources = 1

	resourceItself, resourceScopes = 1, 2
	resourceAttributes             = 1
	scopeItself, scopeItems        = 1, 2
	scopeName                      = 1

	logTime, logSeverity, logSeverityText, logBody, logAttributes = 1, 2, 3, 5, 6
	logTrace, logSpan, logObserved, logEventName                  = 9, 10, 11, 12

	spanTrace, spanID, spanParent, spanName, spanKind = 1, 2, 4, 5, 6
	spanStart, spanEnd, spanAttributes, spanStatus    = 7, 8, 9, 15
	statusCode                                        = 3

	pairKey, pairValue = 1, 2

	valueString, valueBool, valueInt, valueDouble, valueArray, valuePairs, valueBytes = 1, 2, 3, 4, 5, 6, 7
	listValues                                                                        = 1

	responsePartial, partialRejected, partialMessage = 1, 1, 2
	failureMessage                                   = 2
)

// A message is protobuf being written. Every field's number is below 16, so a tag is a byte.
type message []byte

func (m *message) tag(field byte, kind protowire.Type) { *m = append(*m, field<<3|byte(kind)) }

func (m *message) varint(field byte, n uint64) {
	m.tag(field, protowire.VarintType)
	*m = binary.AppendUvarint(*m, n)
}

func (m *message) fixed(field byte, n uint64) {
	m.tag(field, protowire.Fixed64Type)
	*m = binary.LittleEndian.AppendUint64(*m, n)
}

func (m *message) bytes(field byte, data []byte) {
	m.tag(field, protowire.BytesType)
	*m = protowire.AppendBytes(*m, data)
}

// text replaces what is not UTF-8, for which a receiver may refuse the whole request.
func (m *message) text(field byte, text string) {
	m.tag(field, protowire.BytesType)
	*m = protowire.AppendString(*m, strings.ToValidUTF8(text, "\ufffd"))
}

// begin starts a field whose length end fills in.
func (m *message) begin(field byte) (start int) {
	m.tag(field, protowire.BytesType)
	*m = append(*m, 0)
	return len(*m)
}

func (m *message) end(start int) {
	size := len(*m) - start
	if extra := protowire.SizeVarint(uint64(size)) - 1; extra > 0 {
		*m = append(*m, make([]byte, extra)...)
		copy((*m)[start+extra:], (*m)[start:])
	}
	binary.PutUvarint((*m)[start-1:], uint64(size))
}

// A field is one that has been read.
type field struct {
	number protowire.Number
	bits   uint64
	data   []byte
}

// fieldsOf stops at the first that is unsound.
func fieldsOf(data []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for {
			number, kind, size := protowire.ConsumeField(data)
			if size < 0 {
				return
			}
			_, _, tagSize := protowire.ConsumeTag(data)
			f, value := field{number: number}, data[tagSize:]
			switch kind {
			case protowire.VarintType:
				f.bits, _ = protowire.ConsumeVarint(value)
			case protowire.Fixed64Type:
				f.bits, _ = protowire.ConsumeFixed64(value)
			case protowire.BytesType:
				f.data, _ = protowire.ConsumeBytes(value)
			}
			if data = data[size:]; !yield(f) {
				return
			}
		}
	}
}

func find(data []byte, number protowire.Number) (last field) {
	for f := range fieldsOf(data) {
		if f.number == number {
			last = f
		}
	}
	return last
}

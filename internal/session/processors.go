package session

import (
	"math"

	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/loss"
)

// UseProcessors gives each of so many processors a lane, as a record's lane is all
// that says where it ran. The pool grows by a buffer for each.
func (o *Output) UseProcessors(count int) {
	if count <= len(o.processors) {
		return
	}
	o.Flush() // files now number the other lanes after these
	o.pool.widen(count - len(o.processors))
	for len(o.processors) < count {
		o.processors = append(o.processors, &lane{last: o.main.last})
	}
}

// ReserveOn is Reserve in a processor's lane. A record that is late loses its processor.
func (o *Output) ReserveOn(cpu int, stamp int64, size int) (_ []byte, cause loss.Cause) {
	if uint(cpu) >= uint(len(o.processors)) || stamp < o.processors[cpu].last || size > o.MaxRecord() {
		return o.Reserve(stamp, size)
	}
	l := o.processors[cpu]
	if o.tap != nil { // which must see the records of all lanes in the order of their coming
		o.settle(&o.late)
		if o.settle(&o.main); o.untapped != l {
			o.settleProcessor()
		}
	}
	if size > cap(l.data)-len(l.data) {
		if o.seal(l); !o.open(l, stamp) {
			return nil, loss.BuffersFull
		}
		l.buffer.Lane, l.buffer.Placed = cpu, true
	}
	o.reserved, o.untapped = l, l
	return l.data[len(l.data) : len(l.data)+size], 0
}

// settleProcessor settles the only processor's lane that a tap can be waiting for.
func (o *Output) settleProcessor() {
	if l := o.untapped; l != nil {
		o.untapped = nil
		o.settle(l)
	}
}

// earliestOpen is the first stamp in the buffers that the sink has yet to get.
func (o *Output) earliestOpen() int64 {
	earliest := int64(math.MaxInt64)
	if o.main.buffer != nil {
		earliest = o.main.buffer.First
	}
	for _, l := range o.processors {
		if l.buffer != nil {
			earliest = min(earliest, l.buffer.First)
		}
	}
	return earliest
}

// Processor returns the one that the buffer's records ran on, or etl.NoProcessor.
func (b *Buffer) Processor() int {
	if b.Placed {
		return b.Lane
	}
	return etl.NoProcessor
}

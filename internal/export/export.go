// Package export puts events into other formats, one file a format.
package export

import (
	"time"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/schema/decode"
)

// A Format appends an event as one line.
type Format interface {
	Append(dst []byte, e *event.Event) []byte
	// Frame returns what comes before all events, and after.
	Frame() (head, tail string)
}

func hasStack(e *event.Event) bool {
	frames, _ := e.Stack()
	return len(frames) > 0
}

// A clock formats times, working out the date once a second.
type clock struct {
	second int64
	text   []byte
}

func (c *clock) append(dst []byte, unixNano int64) []byte {
	fraction := unixNano - c.second
	if c.text == nil || unixNano < c.second || uint64(fraction) >= 1e9 {
		t := time.Unix(0, unixNano).UTC()
		fraction = int64(t.Nanosecond())
		c.second, c.text = unixNano-fraction, t.AppendFormat(c.text[:0], decode.TimeLayout)
	}
	digits := (*[9]byte)(c.text[len(c.text)-10:])
	for i, rest := 6, uint32(fraction); i >= 0; i, rest = i-3, rest/1000 {
		*(*[3]byte)(digits[i:]) = threeDigits[rest%1000]
	}
	return append(dst, c.text...)
}

var threeDigits = func() (table [1000][3]byte) {
	for n := range table {
		table[n] = [3]byte{'0' + byte(n/100), '0' + byte(n/10%10), '0' + byte(n%10)}
	}
	return table
}()

// A typeCache keeps the text that all events of a type share.
type typeCache struct {
	texts    map[*event.Type][]byte
	size     int
	last     *event.Type
	lastText []byte
}

func (c *typeCache) text(t *event.Type, render func(*event.Type) []byte) []byte {
	const maxSize = 1 << 20
	if t == c.last {
		return c.lastText
	}
	text, ok := c.texts[t]
	if !ok {
		text = render(t)
		if c.size += t.Weight(); c.texts == nil || c.size > maxSize {
			c.texts, c.size = map[*event.Type][]byte{}, 0
		}
		c.texts[t] = text
	}
	c.last, c.lastText = t, text
	return text
}

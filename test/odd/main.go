// Odd writes events whose names and values could be mistaken for SQL, formulas or escapes.
package main

import (
	"math"
	"time"

	"github.com/etw/etw"
	"github.com/etw/etw/provider"
)

type point struct {
	X    int32
	Tags []string `etw:"a/b~'"`
}

type values struct {
	Text   string `etw:"x\"); DROP VIEW events; --"`
	PID    int32
	Big    uint64
	Ratio  float64
	Raw    []byte
	At     time.Time
	Points []point
	Yes    bool
}

func main() {
	p := provider.Register("Odd'); --")
	provider.NewEvent[values](p, "Values", etw.Descriptor{}).Write(values{
		"=1+1\x1b[2J'", -7, math.MaxUint64, math.Inf(1), []byte{0, 'A'}, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), []point{{1, []string{"t"}}}, true,
	})
	provider.NewEvent[struct{ N int32 }](p, "events", etw.Descriptor{}).Write(struct{ N int32 }{-1})
	provider.NewEvent[struct{ N uint64 }](p, "events", etw.Descriptor{}).Write(struct{ N uint64 }{math.MaxUint64})
	provider.NewEvent[struct{}](p, "\"\x1b[31m", etw.Descriptor{}).Write(struct{}{})
}

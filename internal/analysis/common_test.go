package analysis

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/etw/etw/internal/analysis/facts"
	"github.com/etw/etw/internal/event"
)

func TestPercentilesAreWithinAHundredth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var halves [2]histogram
	all := make([]time.Duration, 10000)
	for i := range all {
		all[i] = time.Duration(random.Int64N(1 << random.IntN(40)))
		halves[i%2].add(all[i])
	}
	slices.Sort(all)
	halves[0].merge(&halves[1])
	d := halves[0].durations()
	for rank, got := range map[int]time.Duration{5000: d.P50, 9000: d.P90, 9900: d.P99, 10000: d.Max} {
		if want := all[rank-1]; got < want || got > want+want/100 {
			t.Errorf("rank %d is %v, not %v", rank, got, want)
		}
	}
}

func TestRecursionCountsOnceInATotal(t *testing.T) {
	var p Profile
	p.Add(&facts.Sample{Weight: 5, Stack: &facts.Stack{Frames: []event.Frame{{Function: "walk"}, {Function: "walk"}, {Function: "main"}}}})
	p.Add(&facts.Sample{Weight: 2, Stack: &facts.Stack{Frames: []event.Frame{{Function: "main"}}}})
	f := p.Functions()
	if got := []time.Duration{f[0].Self.Time, f[0].Total.Time, f[1].Self.Time, f[1].Total.Time}; !slices.Equal(got, []time.Duration{5, 5, 2, 7}) {
		t.Errorf("walk and main have %v", got)
	}
}

package otlp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/loss"
	"github.com/etw/etw/internal/trace"
)

// Why a record did not reach the collector.
const (
	fellBehind  = "fell_behind" // of the session, so that the event was never read
	queueFull   = "queue_full"
	rejected    = "rejected"
	unreachable = "unreachable" // until the forwarder gave up
)

// Options have defaults where they are zero, but for Warn.
type Options struct {
	QueueSize int64
	// Patience is how long the collector may fail before a file, or the end of a live
	// stream, is given up on. While a stream lasts, retries do.
	Patience time.Duration
	Warn     func(error) // called on one goroutine
}

// Totals count logs and spans together.
type Totals struct {
	Sent, Queued uint64
	Lost         map[string]uint64 // by cause
}

// A Forwarder sends a reader's events to a collector, one request at a time. With a live
// input it drops what its queue has no room for; with files it waits.
type Forwarder struct {
	collector *Collector
	options   Options
	live      bool

	batching sync.Mutex // taken before mu
	batcher  *batcher
	timer    *time.Timer // that will flush, or nil

	ctx    context.Context
	giveUp context.CancelCauseFunc
	done   chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	queue   []request // the first is being sent
	size    int64
	ending  bool
	totals  Totals
	failure error       // of the latest attempt
	limit   *time.Timer // on waiting for an answer, once there is one
}

const (
	linger                   = 200 * time.Millisecond
	firstBackoff, topBackoff = 100 * time.Millisecond, 5 * time.Second
	requestOverhead          = 128
)

// NewForwarder needs Finish to follow.
func NewForwarder(r *trace.Reader, c *Collector, options Options) *Forwarder {
	f := &Forwarder{collector: c, options: options, done: make(chan struct{}), totals: Totals{Lost: map[string]uint64{}}}
	for _, in := range r.Inputs {
		f.live = f.live || in.Live()
	}
	size, patience := int64(4<<20), time.Minute
	if f.live {
		size, patience = 64<<20, 10*time.Second
	}
	f.options.QueueSize, f.options.Patience = cmp.Or(options.QueueSize, size), cmp.Or(options.Patience, patience)
	f.changed.L, f.batcher = &f.mu, newBatcher(r, c.resource, f.enqueue)
	f.ctx, f.giveUp = context.WithCancelCause(context.Background())
	go f.run()
	return f
}

func (f *Forwarder) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	f.changed.Broadcast()
}

// Add takes the event that the reader has just given. It fails once the collector has been given up on.
func (f *Forwarder) Add(e *event.Event) error {
	f.batching.Lock()
	defer f.batching.Unlock()
	if f.batcher.add(e); f.live && f.timer == nil {
		f.timer = time.AfterFunc(linger, func() {
			f.batching.Lock()
			defer f.batching.Unlock()
			f.timer = nil
			f.batcher.flush()
		})
	}
	if count, cause, ok := e.Loss(); ok && f.live && cause == loss.SlowConsumer.String() {
		f.change(func() { f.totals.Lost[fellBehind] += count })
	}
	return context.Cause(f.ctx)
}

func (f *Forwarder) enqueue(q request) {
	size := int64(cap(q.body) + requestOverhead)
	f.change(func() {
		for len(f.queue) > 0 && f.size+size > f.options.QueueSize {
			if f.live {
				f.totals.Lost[queueFull] += q.records
				return
			}
			f.changed.Wait()
		}
		f.queue, f.size, f.totals.Queued = append(f.queue, q), f.size+size, f.totals.Queued+q.records
	})
}

func (f *Forwarder) next() (q request, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.queue) == 0 && !f.ending {
		f.changed.Wait()
	}
	if len(f.queue) == 0 {
		return q, false
	}
	if !f.live || f.ending {
		f.startLimit()
	}
	return f.queue[0], true
}

func (f *Forwarder) startLimit() {
	if f.limit != nil {
		return
	}
	f.limit = time.AfterFunc(f.options.Patience, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.giveUp(fmt.Errorf("gave up on the collector at %v after %v: %w", f.collector, f.options.Patience, cmp.Or(f.failure, context.DeadlineExceeded)))
	})
}

func (f *Forwarder) run() {
	defer close(f.done)
	for q, ok := f.next(); ok; q, ok = f.next() {
		a := f.deliver(q)
		f.change(func() {
			if f.limit != nil && !f.live { // the end of a session has one limit for all
				f.limit.Stop()
				f.limit = nil
			}
			f.queue[0] = request{}
			f.queue, f.size, f.totals.Queued = f.queue[1:], f.size-int64(cap(q.body)+requestOverhead), f.totals.Queued-q.records
			switch {
			case a.accepted:
				if f.totals.Sent += q.records - a.rejected; a.rejected > 0 {
					f.totals.Lost[rejected] += a.rejected
				}
			case a.retry:
				f.totals.Lost[unreachable] += q.records
			default:
				f.totals.Lost[rejected] += q.records
			}
		})
	}
}

// deliver backs off exponentially, with jitter, and for no less than the collector asks.
func (f *Forwarder) deliver(q request) answer {
	for backoff := firstBackoff; f.ctx.Err() == nil; backoff = min(2*backoff, topBackoff) {
		a := f.collector.post(f.ctx, q)
		if a.err != nil && f.ctx.Err() == nil && (!a.retry || backoff == firstBackoff) {
			f.options.Warn(fmt.Errorf("collector at %v: %w", f.collector, a.err))
		}
		if f.change(func() { f.failure = a.err }); !a.retry {
			return a
		}
		select {
		case <-time.After(max(a.after, backoff/2+rand.N(backoff/2))):
		case <-f.ctx.Done():
		}
	}
	return answer{retry: true}
}

// Finish returns when each record has been sent or counted as lost, and says if it gave up.
func (f *Forwarder) Finish() error {
	f.batching.Lock()
	f.batcher.finish()
	f.batching.Unlock()
	f.change(func() {
		if f.ending = true; len(f.queue) > 0 {
			f.startLimit()
		}
	})
	<-f.done
	if f.limit != nil {
		f.limit.Stop()
	}
	f.collector.client.CloseIdleConnections()
	defer f.giveUp(nil)
	return context.Cause(f.ctx)
}

// Totals may be asked of any goroutine.
func (f *Forwarder) Totals() Totals {
	f.mu.Lock()
	defer f.mu.Unlock()
	return Totals{f.totals.Sent, f.totals.Queued, maps.Clone(f.totals.Lost)}
}

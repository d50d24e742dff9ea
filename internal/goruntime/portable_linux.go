//go:build purego || !(amd64 || arm64)

package goruntime

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Pin reports, by a negative number, that goroutines cannot be pinned.
func Pin() int { return -1 }

// Unpin undoes Pin.
func Unpin() {}

// Now returns CLOCK_MONOTONIC in nanoseconds.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return now.Nano()
}

// Prepare must be called before ThreadID.
func Prepare() {}

// ThreadID returns the kernel's id of the calling thread.
func ThreadID() uint32 { return askThreadID() }

// Callers fills frames with return addresses, innermost first, starting skip
// frames above its caller's own, and returns their number.
//
//go:noinline
func Callers(skip int, frames []uint64) int {
	var counters [MaxFrames]uintptr
	n := runtime.Callers(skip+3, counters[:min(len(frames), MaxFrames)])
	for i, counter := range counters[:n] {
		frames[i] = uint64(counter)
	}
	return n
}

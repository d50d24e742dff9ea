//go:build !purego && (amd64 || arm64)

package goruntime

import (
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

// Pin keeps the goroutine on its P until Unpin, and returns the P's number.
// A pinned goroutine must not block, fault or panic.
//
//go:linkname Pin runtime.procPin
func Pin() int

// Unpin undoes Pin.
//
//go:linkname Unpin runtime.procUnpin
func Unpin()

// Now returns CLOCK_MONOTONIC in nanoseconds.
//
//go:linkname Now runtime.nanotime
func Now() int64

// currentM returns the runtime's record of the thread, which never moves.
//
//go:linkname currentM runtime.getm
func currentM() unsafe.Pointer

// threadIDOffset is where an M keeps its thread's id; 0 if it was not found.
var threadIDOffset uintptr

// Prepare must be called before ThreadID.
var Prepare = sync.OnceFunc(findThreadIDOffset)

// findThreadIDOffset looks for the kernel's answer among the first words of the
// M. The rest of them are pointers or zero, so only one can match.
func findThreadIDOffset() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	id := uint64(syscall.Gettid())
	for offset := uintptr(8); offset < 128; offset += 8 {
		if *(*uint64)(unsafe.Add(currentM(), offset)) == id {
			threadIDOffset = offset
			return
		}
	}
}

// ThreadID returns the kernel's id of the calling thread.
//
//go:norace
func ThreadID() uint32 {
	if threadIDOffset == 0 {
		return askThreadID()
	}
	return *(*uint32)(unsafe.Add(currentM(), threadIDOffset))
}

// Callers fills frames with return addresses, innermost first, starting skip
// frames above its caller's own, and returns their number. It follows frame
// pointers while they stay on the goroutine's stack, so it ends at a call from C.
//
//go:noinline
func Callers(skip int, frames []uint64) int {
	return walkFrames(skip+1, unsafe.SliceData(frames), len(frames))
}

//go:noescape
func walkFrames(skip int, frames *uint64, room int) int

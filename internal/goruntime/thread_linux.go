package goruntime

import "syscall"

// MaxFrames is where ETW cuts a stack.
const MaxFrames = 192

//go:noinline
func askThreadID() uint32 { return uint32(syscall.Gettid()) }

// Package excerpt copies from processes' memory what tracepoints lack: command lines and
// long paths. Its BPF programs put those out as the samples of perf events.
package excerpt

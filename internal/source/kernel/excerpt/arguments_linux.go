package excerpt

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/etw/etw/internal/source/kernel/bpf"
	"github.com/etw/etw/internal/source/kernel/nt"
	"github.com/etw/etw/internal/source/kernel/tracefs"
)

// A sample of Arguments has a user, a size, and from here so many bytes.
const argumentsAt = 8

// stackPointerAt is its place among a task's registers.
var stackPointerAt = map[string]int{"amd64": 19 * 8, "arm64": 31 * 8}[runtime.GOARCH]

// Arguments copies a program's from its new stack, given the format of sched_process_exec.
// It returns nil where a BPF program could not find that stack.
func Arguments(exec *tracefs.Format) *Excerpt {
	if stackPointerAt == 0 || unix.Access("/sys/kernel/btf/vmlinux", unix.F_OK) != nil {
		return nil
	}
	return &Excerpt{points: []*tracefs.Format{exec}, room: argumentsAt + 2*nt.MaxText, write: readArguments}
}

// ParseArguments returns the real user, and the arguments as /proc/PID/cmdline has them.
func ParseArguments(raw []byte) (uid uint32, cmdline string, ok bool) {
	if len(raw) < argumentsAt {
		return 0, "", false
	}
	text, size := raw[argumentsAt:], binary.NativeEndian.Uint32(raw[4:])
	return binary.NativeEndian.Uint32(raw), string(text[:min(len(text), int(size))]), true
}

// readArguments finds their count at the top of the stack, and then their addresses.
// The strings follow each other.
func readArguments(p *bpf.Program, _ *tracefs.Format) {
	const mostArguments = 1 << 20 // a 32-bit program's count seems larger
	const from, size = bpf.R8, bpf.R9
	readWords := func(count uint32) {
		p.Copy(bpf.R1, bpf.R7)
		p.Set(bpf.R2, 8*count)
		p.Copy(bpf.R3, from)
		p.Call(bpf.ReadUser)
		p.LeaveIf(bpf.R0, unix.BPF_JNE, 0)
	}
	p.Call(bpf.CurrentTask)
	p.Copy(bpf.R1, bpf.R0)
	p.Call(bpf.TaskRegisters)
	p.Read(from, bpf.R0, stackPointerAt, 8)
	readWords(2) // the count, and the first
	p.Read(bpf.R0, bpf.R7, 0, 8)
	p.LeaveIf(bpf.R0, unix.BPF_JGT, mostArguments)
	p.Apply(bpf.R0, unix.BPF_MUL, 8)
	p.Combine(from, unix.BPF_ADD, bpf.R0)
	readWords(1) // the last
	p.Read(from, bpf.R7, 0, 8)

	p.Read(bpf.R3, bpf.R7, 8, 8)
	p.Copy(size, from)
	p.Combine(size, unix.BPF_SUB, bpf.R3)
	p.Limit(size, nt.MaxText)
	p.Copy(bpf.R1, bpf.R7)
	p.Apply(bpf.R1, unix.BPF_ADD, argumentsAt)
	p.Copy(bpf.R2, size)
	p.Call(bpf.ReadUser)
	p.LeaveIf(bpf.R0, unix.BPF_JNE, 0)

	p.Copy(bpf.R1, bpf.R7)
	p.Apply(bpf.R1, unix.BPF_ADD, argumentsAt)
	p.Combine(bpf.R1, unix.BPF_ADD, size)
	p.Set(bpf.R2, nt.MaxText)
	p.Copy(bpf.R3, from)
	p.Call(bpf.ReadUserString)
	p.LeaveIf(bpf.R0, unix.BPF_JSLE, 0)
	p.Combine(size, unix.BPF_ADD, bpf.R0)
	p.Limit(size, nt.MaxText)

	p.Call(bpf.CurrentUser)
	p.Write(bpf.R7, 0, bpf.R0)
	p.Write(bpf.R7, 4, size)
	p.Copy(bpf.R0, size)
	p.Apply(bpf.R0, unix.BPF_ADD, argumentsAt)
}

package excerpt

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/etw/etw/internal/source/kernel/bpf"
	"github.com/etw/etw/internal/source/kernel/tracefs"
)

// PathField returns the field in which a tracepoint has a path, or the zero Field.
func PathField(f *tracefs.Format) tracefs.Field {
	if at := slices.IndexFunc(f.Fields, func(field tracefs.Field) bool { return field.Array && field.Type == "char" }); at >= 0 {
		return f.Fields[at]
	}
	return tracefs.Field{}
}

// LongPaths copies, with its NUL, each path that the tracepoints of system calls may cut short.
func LongPaths(calls []*tracefs.Format) *Excerpt {
	return &Excerpt{points: calls, room: unix.PathMax, write: readLongPath}
}

func readLongPath(p *bpf.Program, f *tracefs.Format) {
	const surelyWhole = 48
	pointer := f.Field(strings.TrimSuffix(strings.TrimPrefix(PathField(f).Name, "__"), "_val"))
	p.Copy(bpf.R1, bpf.R7)
	p.Set(bpf.R2, unix.PathMax)
	p.Read(bpf.R3, bpf.R6, pointer.Offset, pointer.Size)
	p.Call(bpf.ReadUserString)
	p.LeaveIf(bpf.R0, unix.BPF_JSLE, surelyWhole)
	p.LeaveIf(bpf.R0, unix.BPF_JSGT, unix.PathMax)
}

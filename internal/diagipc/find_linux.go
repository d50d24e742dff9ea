package diagipc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Find lists the runtimes that this user may command, in containers too, by id. It
// looks only at processes that wanted passes, unless that is nil.
func Find(wanted func(pid int) bool) (found []*Runtime, err error) {
	for _, pid := range processIDs() {
		var task unix.Stat_t
		const linksWithOneThread = 3 // a runtime has several, and this is the cheapest test
		if unix.Stat(procPath(pid, "task"), &task) != nil || task.Nlink == linksWithOneThread || wanted != nil && !wanted(pid) {
			continue
		}
		if r, err := Open(pid); err == nil {
			found = append(found, r)
		}
	}
	return found, nil
}

func processIDs() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Open returns a process's runtime, or says why it cannot.
func Open(pid int) (*Runtime, error) {
	p, keys, err := describe(pid)
	if err != nil {
		return nil, err
	}
	if self := os.Geteuid(); self != 0 && self != p.UID {
		return nil, fmt.Errorf("process %d belongs to another user (uid %d)", pid, p.UID)
	}
	folder := strings.TrimSuffix(cmp.Or(p.Getenv("TMPDIR"), "/tmp"), "/")
	for _, key := range keys {
		path := fmt.Sprintf("%s/dotnet-diagnostic-%d-%d-socket", folder, p.InnerPID, key)
		// The runtime cuts a long path, and what is left may be another process's.
		cut := path[:min(len(path), maxSocketPath)]
		file, err := p.Reach(cut, unix.O_PATH)
		if err != nil {
			continue
		}
		_ = file.Close()
		if cut != path {
			conn, err := p.connect(context.Background(), cut)
			if err != nil {
				continue
			}
			_ = conn.Close()
		}
		return &Runtime{p, func(ctx context.Context) (io.ReadWriteCloser, error) { return p.connect(ctx, cut) }}, nil
	}
	return nil, fmt.Errorf("process %d has no diagnostics socket: it is not .NET, or runs with DOTNET_EnableDiagnostics=0 or a TMPDIR that is read-only or over 90 bytes long", pid)
}

const maxSocketPath = len(unix.RawSockaddrUnix{}.Path) - 1

// describe also returns what the process may take its start time to be.
func describe(pid int) (p Process, keys []uint64, err error) {
	var alive bool
	if p.Started, alive = startTime(pid); !alive {
		return p, nil, fmt.Errorf("there is no process %d", pid)
	}
	p.PID = pid
	status, _ := os.ReadFile(procPath(pid, "status"))
	if ids := numbersAfter(status, "Uid:"); len(ids) > 1 {
		p.UID = int(ids[1])
	}
	ids := append([]int64{int64(pid)}, numbersAfter(status, "NSpid:")...)
	p.InnerPID = int(ids[len(ids)-1])

	offsets, _ := os.ReadFile(procPath(pid, "timens_offsets"))
	own, _ := os.ReadFile("/proc/self/timens_offsets")
	p.ClockOffset, keys = clockOffset(offsets, "monotonic"), []uint64{p.Started}
	if shift := clockOffset(offsets, "boottime") - clockOffset(own, "boottime"); shift != 0 {
		const tick = 1e7
		key := p.Started + uint64(shift/tick)
		keys = append(keys, key-1, key, key+1)
	}
	// Under another namespace's /proc it reads a stranger's start time, or none.
	if p.InnerPID != pid {
		strangers, _ := startTime(p.InnerPID)
		keys = append(keys, strangers)
	}
	return p, keys, nil
}

func startTime(pid int) (ticks uint64, alive bool) {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	const state, started = 0, 19 // counted from the end of the name
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" {
		return 0, false
	}
	ticks, _ = strconv.ParseUint(fields[started], 10, 64)
	return ticks, true
}

// numbersAfter reads the line that begins with a label.
func numbersAfter(text []byte, label string) (numbers []int64) {
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte(label)); ok {
			for field := range bytes.FieldsSeq(rest) {
				n, _ := strconv.ParseInt(string(field), 10, 64)
				numbers = append(numbers, n)
			}
			break
		}
	}
	return numbers
}

func clockOffset(offsets []byte, clock string) int64 {
	if parts := numbersAfter(offsets, clock); len(parts) == 2 {
		return parts[0]*1e9 + parts[1]
	}
	return 0
}

// Alive reports whether the process has yet to end.
func (p Process) Alive() bool {
	started, alive := startTime(p.PID)
	return alive && started == p.Started
}

// Getenv returns a variable as it was when the process started.
func (p Process) Getenv(name string) string {
	environment, _ := os.ReadFile(procPath(p.PID, "environ"))
	for entry := range bytes.SplitSeq(environment, []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, []byte(name+"=")); ok {
			return string(value)
		}
	}
	return ""
}

// Reach opens a path as the process sees it. It does not wait for a FIFO.
func (p Process) Reach(path string, flags int) (*os.File, error) {
	if !strings.HasPrefix(path, "/") {
		cwd, _ := os.Readlink(procPath(p.PID, "cwd"))
		path = cwd + "/" + path
	}
	if flags |= unix.O_CLOEXEC; flags&unix.O_PATH == 0 {
		flags |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	root, err := unix.Open(procPath(p.PID, "root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil { // as for a program with capabilities, which most likely shares ours
		return os.OpenFile(path, flags, 0)
	}
	defer unix.Close(root)
	fd, err := unix.Openat2(root, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_IN_ROOT})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		fd, err = unix.Openat(root, "."+path, flags, 0)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// connect makes sure that it is the process that listens.
func (p Process) connect(ctx context.Context, path string) (io.ReadWriteCloser, error) {
	file, err := p.Reach(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", fmt.Sprint("/proc/self/fd/", file.Fd()))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if pid, _ := peerOf(conn.(*net.UnixConn)); pid != p.PID {
		_ = conn.Close()
		return nil, fmt.Errorf("%s is another process's socket", path)
	}
	return conn, nil
}

// peerOf returns pid 0 for a process that this pid namespace cannot see.
func peerOf(conn *net.UnixConn) (pid, uid int) {
	uid = -1
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid, uid = int(peer.Pid), int(peer.Uid)
			}
		})
	}
	return pid, uid
}

package bpf

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func command(number uintptr, attr unsafe.Pointer, size uintptr) (fd int, err error) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, number, uintptr(attr), size)
	if errno != 0 {
		return -1, os.NewSyscallError("bpf", errno)
	}
	return int(result), nil
}

// A Map is a descriptor. Its keys have 32 bits.
type Map int

// NewMap takes one of unix.BPF_MAP_TYPE_*.
func NewMap(kind uint32, valueSize, entries int) (Map, error) {
	attr := [...]uint32{kind, 4, uint32(valueSize), uint32(entries)}
	fd, err := command(unix.BPF_MAP_CREATE, unsafe.Pointer(&attr), unsafe.Sizeof(attr))
	return Map(fd), err
}

// Set is for a map whose values have 32 bits.
func (m Map) Set(key, value uint32) error {
	attr := struct {
		fd         uint64
		key, value *uint32
		flags      uint64
	}{uint64(m), &key, &value, unix.BPF_ANY}
	_, err := command(unix.BPF_MAP_UPDATE_ELEM, unsafe.Pointer(&attr), unsafe.Sizeof(attr))
	return err
}

// A Register is one of the machine's. A call takes R1 to R5 and spoils them, and returns R0.
type Register uint8

// The registers.
const (
	R0 Register = iota
	R1
	R2
	R3
	R4
	R5
	R6
	R7
	R8
	R9
	frame Register = 10
)

// A Helper is a function of the kernel's.
type Helper int32

// The helpers.
const (
	Lookup         Helper = 1
	Update         Helper = 2
	Delete         Helper = 3
	CurrentIDs     Helper = 14 // the process's above the thread's
	CurrentUser    Helper = 15 // the group's id above the real user's
	Output         Helper = 25
	ReadUser       Helper = 112
	ReadUserString Helper = 114
	CurrentTask    Helper = 158
	TaskRegisters  Helper = 175
)

// A Program is for a tracepoint, whose record is in R1. The zero value is empty.
type Program struct {
	code   []instruction
	leaves []int // the jumps to its end
}

type instruction struct {
	op, registers uint8
	offset        int16
	value         int32
}

func (p *Program) add(op uint8, to, from Register, offset int, value int32) {
	p.code = append(p.code, instruction{op, uint8(to | from<<4), int16(offset), value})
}

// Copy sets a register to another.
func (p *Program) Copy(to, from Register) {
	p.add(unix.BPF_ALU64|unix.BPF_MOV|unix.BPF_X, to, from, 0, 0)
}

// Set sets a register to a number.
func (p *Program) Set(to Register, value uint32) {
	p.add(unix.BPF_ALU|unix.BPF_MOV, to, 0, 0, int32(value))
}

// SetMap sets a register to a map.
func (p *Program) SetMap(to Register, m Map) {
	p.add(unix.BPF_LD|unix.BPF_DW|unix.BPF_IMM, to, unix.BPF_PSEUDO_MAP_FD, 0, int32(m))
	p.add(0, 0, 0, 0, 0)
}

// Apply changes a register by a number: with unix.BPF_ADD and the like.
func (p *Program) Apply(r Register, operation uint8, value int32) {
	p.add(unix.BPF_ALU64|operation, r, 0, 0, value)
}

// Combine is Apply with another register.
func (p *Program) Combine(r Register, operation uint8, with Register) {
	p.add(unix.BPF_ALU64|operation|unix.BPF_X, r, with, 0, 0)
}

// Limit lowers a register to a number, if it is above that.
func (p *Program) Limit(r Register, most int32) {
	p.add(unix.BPF_JMP|unix.BPF_JLE, r, 0, 1, most)
	p.Set(r, uint32(most))
}

// Write stores 4 bytes at an offset after a register's address.
func (p *Program) Write(to Register, offset int, from Register) {
	p.add(unix.BPF_STX|unix.BPF_MEM|unix.BPF_W, to, from, offset, 0)
}

// Read loads 4 or 8 bytes from an offset after a register's address.
func (p *Program) Read(to, from Register, offset, size int) {
	width := uint8(unix.BPF_W)
	if size == 8 {
		width = unix.BPF_DW
	}
	p.add(unix.BPF_LDX|unix.BPF_MEM|width, to, from, offset, 0)
}

// Key prepares a call on a map: it sets R1 to the map, and R2 to the address of a register's value.
func (p *Program) Key(m Map, key Register) {
	p.Write(frame, -4, key)
	p.SetMap(R1, m)
	p.Copy(R2, frame)
	p.Apply(R2, unix.BPF_ADD, -4)
}

// Call calls a helper.
func (p *Program) Call(h Helper) { p.add(unix.BPF_JMP|unix.BPF_CALL, 0, 0, 0, int32(h)) }

// LeaveIf ends the program if a register compares so with a number: unix.BPF_JEQ and the like.
func (p *Program) LeaveIf(r Register, comparison uint8, value int32) {
	p.leaves = append(p.leaves, len(p.code))
	p.add(unix.BPF_JMP|comparison, r, 0, 0, value)
}

// Load finishes the program so that it lets every record pass, and returns its descriptor.
func (p *Program) Load() (fd int, err error) {
	for _, at := range p.leaves {
		p.code[at].offset = int16(len(p.code) - at - 1)
	}
	p.Set(R0, 1)
	p.add(unix.BPF_JMP|unix.BPF_EXIT, 0, 0, 0, 0)
	license := []byte("Dual MIT/GPL\x00") // the kernel keeps these helpers from programs that say less
	attr := struct {
		kind, count uint32
		code        *instruction
		license     *byte
	}{unix.BPF_PROG_TYPE_TRACEPOINT, uint32(len(p.code)), &p.code[0], &license[0]}
	return command(unix.BPF_PROG_LOAD, unsafe.Pointer(&attr), unsafe.Sizeof(attr))
}

// Package exit is the statuses with which etw and the familiar tools end.
package exit

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Exit statuses.
const (
	Failed     = 1
	WrongUsage = 2
	Damaged    = 3

	// With a command to run, whose own status is ours.
	OurFailure = 125
	CannotRun  = 126
	NotFound   = 127
)

// An Error ends the program with a status, after showing Err if there is one.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprint("exit status ", e.Status)
	}
	return e.Err.Error()
}

// With gives an error a status.
func With(status int, err error) error { return &Error{status, err} }

// Quietly ends with a status, when all that there is to say has been said.
func Quietly(status int) error { return &Error{Status: status} }

// Usagef is the error for a wrong command line.
func Usagef(format string, args ...any) error { return With(WrongUsage, fmt.Errorf(format, args...)) }

// A Lack is the error for a trace that has none of what was asked for.
type Lack string

func (l Lack) Error() string { return string(l) }

// IsOnlyDamage reports whether a command put out all that was readable, and has shown the damage.
// Damage that kept it from doing so has the same status.
func IsOnlyDamage(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == Damaged && e.Err == nil
}

// OfSignal is the status by which a shell tells that the signal ended a process.
func OfSignal(signal syscall.Signal) int { return 128 + int(signal) }

// OfProcess is the status that a shell would give for a process that has ended.
func OfProcess(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return OfSignal(status.Signal())
	}
	return state.ExitCode()
}

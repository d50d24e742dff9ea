package etw

import "strconv"

// A Level is an event's severity; lower is more severe. An event of level 0
// passes every session's level, and a session of level 0 takes every event.
type Level uint8

// The standard levels.
const (
	LevelCritical Level = 1 + iota
	LevelError
	LevelWarning
	LevelInfo
	LevelVerbose
)

var levelNames = [...]string{"always", "critical", "error", "warning", "info", "verbose"}

// String returns the name of a standard level, and the number of any other.
func (l Level) String() string {
	if int(l) < len(levelNames) {
		return levelNames[l]
	}
	return strconv.Itoa(int(l))
}

// Keywords is a set of categories, one bit each, whose meaning a provider
// chooses. An event with none passes every session's keywords.
type Keywords uint64

// String returns the set in hex, as "0x1f".
func (k Keywords) String() string { return "0x" + strconv.FormatUint(uint64(k), 16) }

// An Opcode says what an event marks within its task.
type Opcode uint8

// The opcodes of a plain event and of the two ends of an activity.
const (
	OpcodeInfo Opcode = iota
	OpcodeStart
	OpcodeStop
)

// A Descriptor classifies an event, as ETW's EVENT_DESCRIPTOR does.
// Self-describing events need only Level and Keywords.
type Descriptor struct {
	ID       uint16
	Version  uint8
	Channel  uint8
	Level    Level
	Opcode   Opcode
	Task     uint16
	Keywords Keywords
}

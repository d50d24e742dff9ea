package schema

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/etw/etw"
)

// A Kind says how a provider's records name their schema.
type Kind uint8

// The kinds.
const (
	Manifest Kind = iota // by id and version
	Classic              // by opcode and version, under a class's GUID
	WPP                  // by id, which is the message's number, under a message GUID
)

// A Provider describes the events under one GUID.
type Provider struct {
	Name     string                  `json:"name"`
	GUID     etw.GUID                `json:"guid"`
	Kind     Kind                    `json:"kind,omitempty"`
	Keywords map[string]etw.Keywords `json:"keywords,omitempty"`
	Events   []Event                 `json:"events"`
}

// An Event describes one version of one event. Events may share their Fields.
type Event struct {
	Name       string       `json:"name"`
	ID         uint16       `json:"id,omitempty"`
	Version    uint8        `json:"version,omitempty"`
	AnyVersion bool         `json:"any_version,omitempty"` // unless another Event has the record's own
	Opcode     etw.Opcode   `json:"opcode,omitempty"`
	Level      etw.Level    `json:"level,omitempty"`
	Task       uint16       `json:"task,omitempty"`
	Keywords   etw.Keywords `json:"keywords,omitempty"`
	Channel    string       `json:"channel,omitempty"`
	Fields     []Field      `json:"fields,omitempty"`

	// Message has inserts: as FormatMessage reads them, where %1 is the first
	// field, or for WPP as a TMF has them, where %10 is.
	Message string `json:"message,omitempty"`
	Site    *Site  `json:"site,omitempty"`
	// GoFormat says that Message is for package fmt instead. If it is empty, the first field is.
	GoFormat bool `json:"go_format,omitempty"`
}

// A Site is where a WPP message was written.
type Site struct {
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Function string `json:"function,omitempty"`
	Level    string `json:"level,omitempty"`
	Flags    string `json:"flags,omitempty"`
}

// EventName is what WPP calls a message: its file's name and its line.
func (s *Site) EventName() string {
	return strings.ReplaceAll(path.Base(s.File), ".", "_") + strconv.Itoa(s.Line)
}

// A Map labels an integer's values or, with Bits, its bits.
type Map struct {
	Bits    bool       `json:"bits,omitempty"`
	Entries []MapEntry `json:"entries"`
}

// A MapEntry is a value or a mask, and its label.
type MapEntry struct {
	Value uint64 `json:"value"`
	Label string `json:"label"`
}

// Limits on what is read from a schema file or a trace. They are far above real use.
const (
	MaxFileSize = 64 << 20
	MaxFields   = 4096 // of one event, members included
	MaxDepth    = 32   // of structs
)

// A SyntaxError is a fault in a schema file. The caller adds the file's name.
type SyntaxError struct {
	Line   int
	Reason string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

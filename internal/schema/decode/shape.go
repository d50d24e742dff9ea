package decode

import "github.com/etw/etw/internal/schema"

// Fields returns the outermost fields, hidden ones included.
func (l *Layout) Fields() []Field { return l.fields }

// Yields tells, without a payload, the kind of the field's values, whether they come in an
// Array, and a Struct's members.
func (f *Field) Yields() (kind Kind, array bool, members []Field) {
	characters := f.size != 0 && (f.kind == ANSI || f.kind == UTF16 || f.kind == Text)
	return f.kind, f.Shape != schema.Scalar && !characters, f.members
}

// MayBeWide reports whether an integer can have 64 bits.
func (f *Field) MayBeWide() bool { return f.size == 8 || f.pointer }

// Package schema is the one model of an event's fields, whatever described them.
package schema

// An InType is how a field is stored. The numbers are ETW's.
type InType uint8

// The ways of storing a field. "Counted" means after a 16-bit number of bytes.
const (
	InNull InType = iota
	InUTF16
	InString
	InInt8
	InUint8
	InInt16
	InUint16
	InInt32
	InUint32
	InInt64
	InUint64
	InFloat32
	InFloat64
	InBool32
	InBinary // of Field.Length bytes
	InGUID
	InPointer
	InFileTime
	InSystemTime
	InSID
	InHex32
	InHex64
	InCountedUTF16
	InCountedString
	InStruct
	InCountedBinary
	InTypes // how many there are
)

// An OutType is what a field means. The numbers are TraceLogging's.
type OutType uint8

// The meanings that change how a field is shown.
const (
	OutDefault       OutType = 0
	OutString        OutType = 2
	OutBool          OutType = 3
	OutHex           OutType = 4
	OutPort          OutType = 7
	OutIPv4          OutType = 8
	OutIPv6          OutType = 9
	OutSocketAddress OutType = 10
	OutXML           OutType = 11
	OutJSON          OutType = 12
	OutNTStatus      OutType = 14
	OutHResult       OutType = 15
	OutUTF8          OutType = 35
)

// DurationTag marks an InInt64 field that counts nanoseconds. ETW has no such
// type, and leaves the meaning of tags to providers.
const DurationTag = 0x0e7d0001

// A Shape says how many values a field has.
type Shape uint8

// The shapes.
const (
	Scalar       Shape = iota
	FixedArray         // Field.Count values
	CountedArray       // a 16-bit number of values, then the values
)

// A Field describes one field, or one member of a struct.
type Field struct {
	Name    string
	In      InType
	Out     OutType
	Shape   Shape
	Count   uint16
	Length  uint16
	Tag     uint32
	Members []Field
	Hidden  bool // padding, or of no use to anyone
}

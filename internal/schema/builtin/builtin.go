// Package builtin describes the events that no file describes for itself.
package builtin

import (
	"github.com/etw/etw"
	"github.com/etw/etw/internal/format/etl"
	"github.com/etw/etw/internal/schema"
)

// ProviderName returns a well-known provider's name, or "".
func ProviderName(guid etw.GUID) string { return etl.KernelClassName(guid) }

// Provider returns a well-known provider, or nil. The caller must not change it.
func Provider(guid etw.GUID) *schema.Provider {
	if ProviderName(guid) != "EventTrace" {
		return nil
	}
	return &schema.Provider{Name: "EventTrace", GUID: guid, Kind: schema.Classic, Events: []schema.Event{{Name: "Header", AnyVersion: true, Fields: logHeader()}}}
}

func logHeader() (fields []schema.Field) {
	add := func(in schema.InType, names ...string) {
		for _, name := range names {
			fields = append(fields, schema.Field{Name: name, In: in})
		}
	}
	add(schema.InUint32, "BufferSize", "Version", "ProviderVersion", "NumberOfProcessors")
	add(schema.InFileTime, "EndTime")
	add(schema.InUint32, "TimerResolution", "MaxFileSize")
	add(schema.InHex32, "LogFileMode")
	add(schema.InUint32, "BuffersWritten", "StartBuffers", "PointerSize", "EventsLost", "CPUSpeed")
	fields = append(fields, schema.Field{Name: "NamePointers", In: schema.InPointer, Shape: schema.FixedArray, Count: 2, Hidden: true})
	add(schema.InInt32, "TimeZoneBias")
	fields = append(fields, schema.Field{Name: "TimeZoneRules", In: schema.InBinary, Length: 172, Hidden: true})
	add(schema.InFileTime, "BootTime")
	add(schema.InUint64, "PerfFreq")
	add(schema.InFileTime, "StartTime")
	add(schema.InUint32, "ReservedFlags", "BuffersLost")
	add(schema.InUTF16, "SessionNameString", "LogFileNameString")
	return fields
}

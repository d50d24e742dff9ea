package manifest

// A Fault is something wrong with a manifest.
type Fault struct {
	Line     int
	Severity Severity
	Problem  string
	Remedy   string
}

// A Severity says what a fault stands in the way of.
type Severity uint8

// The severities.
const (
	Warning Severity = iota
	Breach           // of ETW's rules, though the events can be written and read
	Fatal
)

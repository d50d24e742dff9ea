package manifest

// A Fault is something wrong with a manifest. One that is only a warning does not
// keep its events from being written and read.
type Fault struct {
	Line    int
	Warning bool
	Problem string
	Remedy  string
}

package trace

// Pipe is for the tests outside the package, which need package export.
func (in *Input) Pipe() *pipe { return in.pipe }

//go:build !linux

package tracefile

import "os"

// lock has nothing to guard against where no session runs.
func lock(*os.File) error { return nil }

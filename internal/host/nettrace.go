package host

import (
	"path/filepath"
	"strings"
)

// IsNettrace reports whether a file's name promises what no session writes.
func IsNettrace(file string) bool { return strings.EqualFold(filepath.Ext(file), ".nettrace") }

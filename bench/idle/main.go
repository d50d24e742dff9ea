// Idle does nothing until its standard input ends. With the tag instrumented, it
// has a provider while it does so.
package main

import (
	"fmt"
	"os"
)

func main() {
	_, _ = fmt.Fscanln(os.Stdin) // fmt, as nearly every program links it
}

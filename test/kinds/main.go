// Kinds writes events that need a schema from elsewhere in the trace, for the tests.
// FIELD is what its manifest calls the one field. It ends when its input does.
//
//	kinds FIELD ROUNDS
package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/etw/etw"
	"github.com/etw/etw/provider"
)

const manifest = `<instrumentationManifest xmlns="http://schemas.microsoft.com/win/2004/08/events" xmlns:win="http://manifests.microsoft.com/win/2004/08/windows/events">
<instrumentation><events><provider name="Test-Kinds" guid="{%v}" symbol="Kinds"><!-- %s -->
<templates><template tid="t"><data name="%s" inType="win:Int32"/></template></templates>
<events><event value="1" symbol="Counted" template="t" level="win:Informational"/></events>
</provider></events></instrumentation></instrumentationManifest>`

type count struct{ N int32 }

func main() {
	severalChunks := strings.Repeat("é", 20000)
	p := provider.Register("Test-Kinds", provider.WithManifest(fmt.Sprintf(manifest, etw.ProviderGUID("Test-Kinds"), severalChunks, os.Args[1])))
	counted := provider.NewEvent[count](p, "Counted", etw.Descriptor{ID: 1, Level: etw.LevelInfo})
	classic := provider.NewEvent[count](p, "Classic", etw.Descriptor{Opcode: 10}, provider.WithClass(etw.ProviderGUID("a class")))
	rounds, _ := strconv.Atoi(os.Args[2])
	for n := range int32(rounds) {
		counted.Write(count{n})
		classic.Write(count{n})
		p.Printf(etw.LevelInfo, 0, "round %d", n)
	}
	if os.Args[1] == "hang" { // here, as package net costs the actor Go's deadlock report
		select {}
	}
	fmt.Println("written")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

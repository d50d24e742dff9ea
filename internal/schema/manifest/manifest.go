// Package manifest reads instrumentation manifests: as XML, compiled into a DLL or
// an EXE, or as the pieces that a merged trace carries.
package manifest

import (
	"fmt"

	"github.com/etw/etw/internal/schema"
	"github.com/etw/etw/internal/schema/textfile"
)

// Parse reads a manifest in XML, a component manifest that holds one, or a bare
// provider element. Its errors are of type *[schema.SyntaxError].
//
// It refuses only what leaves events unidentified. A field that makes no sense ends
// the decoding of its own events, and a name that is not defined has no value.
func Parse(data []byte) ([]*schema.Provider, error) {
	if len(data) > schema.MaxFileSize {
		return nil, &schema.SyntaxError{Line: 1, Reason: fmt.Sprintf("the manifest is larger than %d MB", schema.MaxFileSize>>20)}
	}
	root, err := readXML(textfile.Decode(data))
	if err != nil {
		return nil, err
	}
	path, ok := providerPaths[root.name]
	if !ok {
		return nil, root.fault("<%.80s> does not start an instrumentation manifest", root.name)
	}
	var providers []*schema.Provider
	strings := readStringTable(root)
	for e := range root.all(path...) {
		converted, err := convertProvider(e, strings)
		if err != nil {
			return nil, err
		}
		providers = append(providers, converted...)
	}
	return providers, nil
}

// providerPaths lead from each kind of root to the providers of events, and not to those of counters.
var providerPaths = map[string][]string{
	"instrumentationManifest": {"instrumentation", "events", "provider"},
	"assembly":                {"instrumentation", "events", "provider"},
	"instrumentation":         {"events", "provider"},
	"events":                  {"provider"},
	"provider":                {},
}

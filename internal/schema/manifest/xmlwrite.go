package manifest

import (
	"encoding/xml"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const eventsNamespace = "http://schemas.microsoft.com/win/2004/08/events"

var attributeName = regexp.MustCompile(`^[A-Za-z]\w*$`)

// An xmlWriter writes one provider as a manifest of its own.
type xmlWriter struct {
	strings.Builder
	table, used stringTable
}

// Text returns a well-formed manifest in UTF-8 with only this provider, and its
// strings in one language. The provider's first attributes are name, guid and any source.
func (d *Definition) Text() string {
	w := xmlWriter{table: d.strings, used: stringTable{}}
	w.WriteString(`<instrumentationManifest xmlns="` + eventsNamespace + `"` +
		` xmlns:win="http://manifests.microsoft.com/win/2004/08/windows/events" xmlns:xs="http://www.w3.org/2001/XMLSchema">` +
		"\n<instrumentation>\n<events>\n")
	provider := *d.element
	provider.attributes = slices.Concat([]attribute{{"name", d.Name}, {"guid", "{" + d.GUID.String() + "}"}, {"source", provider.get("source")}}, provider.attributes)
	w.element(&provider, 0)
	w.WriteString("</events>\n</instrumentation>\n<localization>\n<resources culture=\"en-US\">\n<stringTable>\n")
	for _, id := range slices.Sorted(maps.Keys(w.used)) {
		w.WriteString(" <string")
		w.attribute("id", id)
		w.attribute("value", w.used[id])
		w.WriteString("/>\n")
	}
	w.WriteString("</stringTable>\n</resources>\n</localization>\n</instrumentationManifest>\n")
	return w.String()
}

func (w *xmlWriter) element(e *element, depth int) {
	indent := strings.Repeat(" ", depth)
	w.WriteString(indent + "<" + e.name)
	written := map[string]bool{"xmlns": true}
	for _, a := range e.attributes {
		if value := w.value(e, a.name); !written[a.name] && value != "" && attributeName.MatchString(a.name) {
			w.attribute(a.name, value)
		}
		written[a.name] = true
	}
	allowed := contents[e.name]
	children := slices.DeleteFunc(slices.Clone(e.children), func(child *element) bool { return !slices.Contains(allowed, child.name) })
	if e.name == "provider" {
		slices.SortStableFunc(children, func(a, b *element) int { return slices.Index(allowed, a.name) - slices.Index(allowed, b.name) })
	} else if len(children) == 0 && e.name != "template" {
		w.WriteString("/>\n")
		return
	}
	w.WriteString(">\n")
	for _, child := range children {
		w.element(child, depth+1)
	}
	w.WriteString(indent + "</" + e.name + ">\n")
}

// value spells an attribute as other readers expect it, and is empty if it says nothing.
func (w *xmlWriter) value(e *element, name string) string {
	value := e.get(name)
	switch id, refers := stringID(value); {
	case name == "inType":
		return standardPrefix + inTypeName(value)
	case name == "message" && refers && w.table[id] == "":
		return ""
	case name == "message" && refers:
		w.used[id] = w.table[id]
		return "$(string." + id + ")"
	}
	return value
}

func (w *xmlWriter) attribute(name, value string) {
	w.WriteString(" " + name + `="`)
	_ = xml.EscapeText(w, []byte(value)) // a Builder never fails
	w.WriteByte('"')
}

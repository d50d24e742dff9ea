package test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// Each request is recorded whole, with the keys of its answers or else their media type.
func TestPromisedViewerRoutes(t *testing.T) {
	t.Parallel()
	w := storedWorld(newWorld(t), "testdata/stored/1")
	var lines []string
	for _, file := range []string{"plain.etl", "kernel.etl", "managed.nettrace"} {
		page, err := url.Parse(w.spawn(w.command("etw", "view", "--no-open", file)).line())
		w.must(err)
		for _, request := range []string{
			"/?", "/api/overview?", "/api/status?", // which is ready by now
			"/api/report?kind=cpu", "/api/timeline?buckets=4", "/api/columns?", "/api/rows?column=event&count=2", "/api/place?id=1",
			"/api/groups?group=event&sum=thread", "/api/plot?column=thread&buckets=4", "/api/event?id=1", "/api/relatives?id=1",
			"/api/calls?kind=events", "/api/table?column=event",
		} {
			status, body, header := w.fetch("http://"+page.Host+request+"&"+page.RawQuery, "")
			w.expect(status == http.StatusOK, "%s of %s: %d %s", request, file, status, body)
			if kind, _, _ := strings.Cut(header.Get("Content-Type"), ";"); kind == "application/json" {
				lines = append(lines, jsonKeys(request+": ", jsonValues(w, body)[0])...)
			} else {
				lines = append(lines, request+": "+kind)
			}
		}
	}
	deep := func(line string) bool { return strings.Contains(line, ".children[].children[].") } // as those above them
	keepsPromise(w, "routes.txt", slices.DeleteFunc(lines, deep))
}

//go:build instrumented

package main

import (
	"github.com/etw/etw"
	"github.com/etw/etw/provider"
)

func init() {
	type fields struct {
		Counter int32
		Text    string
	}
	provider.NewEvent[fields](provider.Register("Bench"), "Sample", etw.Descriptor{}).Write(fields{})
}

//go:build linux

package main

import "github.com/etw/etw/bench/writer/generated"

//go:generate go run ../../cmd/etw manifest compile --lang go -o generated bench.man

func init() { generated.RegisterBenchManifest() }

//go:noinline
func generatedDisabled(_ uint64, events int) {
	for i := range events {
		generated.WriteSample(generated.Sample{Counter: int32(i), Value: int64(i), Text: texts[0]})
	}
}

//go:noinline
func generatedNarrow(x uint64, events int) {
	for i := range events {
		x = next(x)
		generated.WriteSample(generated.Sample{Counter: int32(i), Value: int64(x), Text: texts[x>>32*uint64(len(texts))>>32]})
	}
}

//go:noinline
func generatedWide(x uint64, events int) {
	for i := range events {
		x = next(x)
		generated.WriteWideSample(generated.WideSample{Counter: int32(i), Value: int64(x), Text: texts[x>>32*uint64(len(texts))>>32]})
	}
}

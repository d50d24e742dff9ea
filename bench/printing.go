//go:build linux

package main

import "os/exec"

func printing(l *lab) {
	run(exec.Command("go", "build", "-o", l.dir, module+"/bench/logger"))
	logger := func(kind string) func() measure {
		w := load{kind, 1, *events}
		return func() measure { return w.measure(exec.Command(l.path("logger"), w.args()...)) }
	}
	enabled := func() measure {
		run(l.etw("start", "bench", "--block", "-p", "Bench", "--mode", "buffering"))
		defer run(l.etw("stop", "bench"))
		return logger("printf")()
	}
	m := interleave(*rounds, enabled, logger("zerolog"), logger("printf"))
	reportCost("Printf with two arguments / zerolog, ns", m)
	reportAlone("Printf disabled, ns", m[2]["ns"], "")
	reportAlone("Printf's allocations, enabled and disabled", m[0]["allocations"]+m[2]["allocations"], "0")
}

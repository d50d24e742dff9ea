package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/etw/etw/internal/diagipc"
	"github.com/etw/etw/internal/trace"
)

// takePID lets a number stand for --pid as the first argument, unless a file has that name.
func takePID(pid *int, args []string) (rest []string) {
	if *pid == 0 && len(args) > 0 {
		if n, err := strconv.Atoi(args[0]); err == nil && n > 0 {
			if _, err := os.Stat(args[0]); err != nil {
				*pid, args = n, args[1:]
			}
		}
	}
	return args
}

// listen starts a session in a runtime. Any goroutine may call stop, which has the
// runtime send the rest and end the stream, and failing that breaks it off.
func listen(runtime *diagipc.Runtime, tracing diagipc.Tracing) (_ *trace.Reader, stop func(patience time.Duration), _ error) {
	stream, err := runtime.Collect(context.Background(), tracing)
	if err != nil {
		return nil, nil, err
	}
	hangUp := func() { _ = stream.Close() }
	defer time.AfterFunc(diagipc.Patience, hangUp).Stop() // should no header come
	r, err := trace.Open(trace.Options{}, trace.EventPipe(fmt.Sprint(".NET process ", runtime.PID), stream))
	var once sync.Once
	return r, func(patience time.Duration) {
		once.Do(func() {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			if stream.Stop(ctx) != nil && runtime.Alive() {
				hangUp()
			}
		})
	}, err
}

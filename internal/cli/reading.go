package cli

import (
	"errors"
	"io"
	"os"

	"github.com/etw/etw/internal/event"
	"github.com/etw/etw/internal/trace"
)

func fileSources(paths []string) (sources []trace.Source) {
	for _, path := range paths {
		if path == "-" {
			sources = append(sources, trace.Stream("standard input", os.Stdin))
		} else {
			sources = append(sources, trace.File(path))
		}
	}
	return sources
}

// readAll visits every event, and returns the damage that it met.
func readAll(r *trace.Reader, visit func(*event.Event) error) (damage []error, err error) {
	for err == nil {
		e, readErr := r.Next()
		switch {
		case readErr == nil:
			err = visit(e)
		case errors.Is(readErr, io.EOF):
			return damage, nil
		default:
			damage = append(damage, readErr)
		}
	}
	return damage, err
}

// reportDamage comes after the output, where it will be seen.
func reportDamage(damage []error) error {
	for _, err := range damage {
		say("%v", err)
	}
	if len(damage) > 0 {
		return exit{status: statusDamaged}
	}
	return nil
}

func totalLoss(r *trace.Reader) (lost uint64, byCause map[string]uint64) {
	byCause = map[string]uint64{}
	for _, in := range r.Inputs {
		lost += in.Lost()
		for cause, count := range in.Noted {
			byCause[cause] += count
		}
	}
	return lost, byCause
}

package compat

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/etw/etw"
	"github.com/etw/etw/controller"
)

// Scripts cut these tables at fixed columns, so the layouts are the original's.

func printLogmanHeading(format string, titles ...any) {
	printf("\n")
	printRow(format, titles...)
	printf("%s\n", strings.Repeat("-", 79))
}

func printLogmanField(name string, value any) { printRow("%-21s %v", name+":", value) }

func logmanGUID(guid etw.GUID) string { return "{" + strings.ToUpper(guid.String()) + "}" }

func (l *logmanLine) queryAll() error {
	const layout = "%-39s %-29s %s"
	printLogmanHeading(layout, "Data Collector Set", "Type", "Status")
	if l.live {
		all, err := l.allStats()
		if err != nil {
			return err
		}
		for _, stats := range all {
			printRow(layout, stats.Name, "Trace", "Running")
		}
	} else {
		for _, d := range logmanSets.list(func(err error) { l.say("warning: %v", err) }) {
			printRow(layout, d.Name, "Trace", either(isRunning(d.session()), "Running", "Stopped"))
		}
	}
	printf("\n")
	return nil
}

func (l *logmanLine) querySession(s *controller.Session) error {
	stats, err := s.Stats()
	if err != nil {
		return err
	}
	return l.printSet(stats, nil)
}

func (l *logmanLine) queryDefinition(d *logmanSet) error {
	stats, err := statsOf(d.session())
	if err != nil {
		d.nextSerial()
		config := d.config()
		stats = controller.Stats{
			Mode: config.Mode, File: config.File, RealTime: config.RealTime, Providers: config.Providers, BufferSize: config.BufferSize,
			MaxSize: config.MaxSize, FlushTimer: config.FlushTimer,
		}
	}
	return l.printSet(stats, d)
}

// printSet leaves out what only a definition tells, if there is none. Stats that have no
// name are those of a session that is not running.
func (l *logmanLine) printSet(stats controller.Stats, d *logmanSet) error {
	known, err := l.logmanProviders()
	if err != nil {
		return err
	}
	name := stats.Name
	if d != nil {
		name = d.Name
	}
	printf("\n")
	printLogmanField("Name", name)
	printLogmanField("Status", either(stats.Name != "", "Running", "Stopped"))
	printLogmanField("Root Path", either(stats.File != "", filepath.Dir(stats.File), ""))
	printLogmanField("Segment", either(stats.Mode == controller.NewFile, "On", "Off"))
	printLogmanField("Schedules", "Off")
	if stats.MaxSize != 0 {
		printLogmanField("Segment Max Size", fmt.Sprint(megabytes(stats.MaxSize), " MB"))
	}
	printf("\n")
	printLogmanField("Name", name+`\`+name)
	printLogmanField("Type", "Trace")
	if stats.File != "" {
		printLogmanField("Output Location", stats.File)
	}
	printLogmanField("Append", either(stats.Mode == controller.Append, "On", "Off"))
	printLogmanField("Circular", either(stats.Mode == controller.Circular, "On", "Off"))
	printLogmanField("Overwrite", either(d != nil && d.Overwrite, "On", "Off"))
	printLogmanField("Buffer Size", stats.BufferSize>>10)
	printLogmanField("Buffers Lost", stats.BuffersLost)
	printLogmanField("Buffers Written", stats.BuffersWritten)
	printLogmanField("Events Lost", stats.EventsLost)
	printLogmanField("Buffer Flush Timer", stats.FlushTimer.Seconds())
	printLogmanField("Clock Type", "Performance")
	printLogmanField("File Mode", logmanFileMode(stats))
	for _, spec := range stats.Providers {
		p, _ := findProvider(known, spec.Provider)
		printLogmanSpec(p, spec)
	}
	printf("\n")
	return nil
}

func logmanFileMode(stats controller.Stats) string {
	switch {
	case stats.Mode == controller.Buffering:
		return "Buffered"
	case !stats.RealTime:
		return "File"
	}
	return either(stats.File == "", "Real-time", "File and Real-time")
}

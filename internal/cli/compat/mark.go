package compat

import (
	"errors"

	"github.com/etw/etw"
	"github.com/etw/etw/controller"
	"github.com/etw/etw/provider"
)

const markerProvider = "ETW-Marker"

// mark writes a line of the user's into a session, as ETW-Marker/Mark. The provider stays
// enabled, so that marks can be written at the same time.
func mark(s *controller.Session, message string) error {
	if err := s.Update(controller.Update{Enable: []etw.Spec{{Provider: markerProvider}}}); err != nil {
		return err
	}
	p := provider.Register(markerProvider)
	defer p.Close()
	type Mark struct{ Message string }
	event := provider.NewEvent[Mark](p, "Mark", etw.Descriptor{Level: etw.LevelInfo})
	if !event.Enabled() {
		return errors.New("the mark cannot be written: the session is paused or takes only other processes, or ETW_DISABLE is set")
	}
	event.Write(Mark{message})
	return nil
}

// Live is provider, controller and consumer in one program: it starts a session,
// enables a provider, and reads the events as they are written.
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/etw/etw"
	"github.com/etw/etw/consumer"
	"github.com/etw/etw/controller"
	"github.com/etw/etw/provider"
)

// A Reading is the fields of an event.
type Reading struct {
	Sensor  string
	Celsius float64
}

var (
	oven     = provider.Register("Acme-Oven")
	measured = provider.NewEvent[Reading](oven, "Measured", etw.Descriptor{Level: etw.LevelInfo})
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	session, err := controller.Start(controller.Config{RealTime: true, PIDs: []int{os.Getpid()}})
	if err != nil {
		return err
	}
	defer session.Stop() //nolint:errcheck // there is no file that could fail

	reader, err := consumer.New(consumer.Options{}, consumer.Session(session.Name()))
	if err != nil {
		return err
	}
	defer reader.Close()

	err = session.Update(controller.Update{Enable: []etw.Spec{{Provider: "Acme-Oven", Where: "Celsius >= 100"}}})
	if err != nil {
		return err
	}
	go heat()

	for event, err := range reader.Events() {
		if err != nil {
			return err
		}
		celsius, _ := event.Field("Celsius")
		fmt.Printf("%s %s: %.0f °C\n", event.Time.Format(time.TimeOnly), event.Name, celsius.Float())
		if celsius.Float() >= 180 {
			break
		}
	}
	return nil
}

func heat() {
	for celsius := 20.0; ; celsius += 20 {
		measured.Write(Reading{"top", celsius})
		time.Sleep(20 * time.Millisecond)
	}
}

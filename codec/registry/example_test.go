package registry_test

import (
	"context"
	"testing"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/local"
)

const (
	openedSchema = `{"type": "record", "name": "shop.Opened", "fields": [{"name": "id", "type": "string"}]}`
	closedSchema = `{"type": "record", "name": "shop.Closed", "fields": [{"name": "id", "type": "string"}, {"name": "why", "type": "string", "default": ""}]}`
)

type Opened struct {
	ID string `avro:"id"`
}

type Closed struct {
	ID  string `avro:"id"`
	Why string `avro:"why"`
}

type Event interface{ isEvent() }

func (Opened) isEvent() {}
func (Closed) isEvent() {}

var events = registry.OneOf[Event](
	registry.Case(avro.Codec[Opened](openedSchema)),
	registry.Case(avro.Codec[Closed](closedSchema)),
)

var changes = avro.Codec[Event](`["shop.Opened", "shop.Closed"]`,
	avro.Branch[Opened]("Opened"),
	avro.Branch[Closed]("Closed"),
	registry.References(
		registry.Reference{Name: "shop.Opened", Schema: openedSchema},
		registry.Reference{Name: "shop.Closed", Schema: closedSchema, Subject: "closed"},
	),
)

func TestAFilterKeepsEachEventsType(t *testing.T) {
	in, out := wadi.NewTopic("in", codec.String(), events), wadi.NewTopic("out", codec.String(), changes)
	app := wadi.New("filter")
	app.Stage("filter", wadi.Uses(out), wadi.Handle(in, func(ctx context.Context, r wadi.Record[string, Event]) error {
		if closed, is := r.Value.(Closed); is && closed.Why == "test" {
			return nil
		}
		return out.Send(ctx, r.Key, r.Value)
	}))
	driver := local.Drive(t, app)
	for _, event := range []Event{Opened{"a"}, Closed{"b", "test"}, Closed{"a", "sold"}} {
		local.Send(driver, in, "k", event)
	}
	if got := local.Read(driver, out); len(got) != 2 || got[0].Value != (Opened{"a"}) || got[1].Value != (Closed{"a", "sold"}) {
		t.Errorf("got %v", got)
	}
}

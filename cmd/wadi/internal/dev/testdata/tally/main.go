// Command tally counts values, through a repartition topic, a store and a schema registry.
package main

import (
	"context"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/function"
)

type count struct {
	N int64 `avro:"n"`
}

var (
	votes  = wadi.NewTopic("votes", codec.String(), codec.String())
	byName = wadi.NewRepartition("by-name", codec.String(), codec.String())
	totals = wadi.NewTopic("totals", codec.String(), codec.Int64())
	counts = wadi.NewStore("counts", codec.String(), avro.Codec[count](`{"type": "record", "name": "Count", "fields": [{"name": "n", "type": "long"}]}`))
)

func rekey(ctx context.Context, r wadi.Record[string, string]) error {
	return byName.Send(ctx, r.Value, "")
}

func tally(ctx context.Context, r wadi.Record[string, string]) error {
	c, _, err := counts.Get(ctx, r.Key)
	if err != nil {
		return err
	}
	c.N++
	if err := counts.Put(ctx, r.Key, c); err != nil {
		return err
	}
	return totals.Send(ctx, r.Key, c.N)
}

func main() {
	app := wadi.New("tally")
	app.Stage("rekey", wadi.Handle(votes, rekey), wadi.Uses(byName))
	app.Stage("tally", wadi.Handle(byName, tally), wadi.Uses(counts, totals))
	function.Start(app)
}

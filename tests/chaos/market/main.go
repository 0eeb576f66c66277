// Market is the app that make chaos runs for time across stages: it re-keys one topic into a window, a join and a timer.
//
// Keys and values are rows of numbers:
//
//	trades   trader -> id, kind, item or order's id, second; its time is id milliseconds after that second
//	volumes  item   -> window's first id, count, sum of the ids
//	priced   item   -> order's id, id of the price that it met
//	overdue  order  -> order's id
package main

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/function"
	"github.com/wadi-streams/wadi/streams"
	"github.com/wadi-streams/wadi/tests/chaos/row"
)

// The kinds of trade.
const (
	order = iota
	price
	payment
)

var (
	bytes   = codec.Bytes()
	trades  = wadi.NewTopic("trades", bytes, bytes).WithEventTime(eventTime)
	volumes = wadi.NewTopic("volumes", bytes, bytes)
	priced  = wadi.NewTopic("priced", bytes, bytes)
	overdue = wadi.NewTopic("overdue", bytes, bytes)

	deadlines = wadi.NewEventTimers("deadlines", bytes)
)

func eventTime(_, trade []byte) time.Time {
	return time.Unix(int64(row.Field(trade, 3)), 0).Add(time.Duration(row.Field(trade, 0)) * time.Millisecond)
}

func describe(b *streams.Builder) {
	all := streams.From(b, trades)
	byItem := func(kind uint32, name string) streams.Stream[[]byte, []byte] {
		some := all.Filter(func(_, trade []byte) bool { return row.Field(trade, 1) == kind })
		return streams.SelectKey(some, func(_, trade []byte) []byte { return row.Of(row.Field(trade, 2)) }).Repartition(name, bytes, bytes)
	}

	sums := streams.AggregateWindows(byItem(order, "counted").Window(streams.Tumbling(time.Second).Final()), "sums", bytes, func(_, trade, sum []byte) []byte {
		id := row.Field(trade, 0)
		return row.Of(id-id%1000, row.Field(sum, 1)+1, row.Field(sum, 2)+id)
	})
	streams.Unwindow(sums, func(_ []byte, _ streams.Window, sum []byte) []byte { return sum }).To(volumes)

	streams.JoinTable(byItem(order, "orders"), byItem(price, "prices").ToTable("prices"), func(_, trade, quote []byte) []byte {
		return row.Of(row.Field(trade, 0), row.Field(quote, 0))
	}).To(priced)

	owed := streams.SelectKey(all.Filter(func(_, trade []byte) bool { return row.Field(trade, 1) != price }), func(_, trade []byte) []byte {
		if row.Field(trade, 1) == payment {
			return row.Of(row.Field(trade, 2))
		}
		return row.Of(row.Field(trade, 0))
	})
	owed.Repartition("owed", bytes, bytes).Handle(await, wadi.Uses(overdue), wadi.OnTimer(deadlines, func(ctx context.Context, id []byte, _ time.Time) error {
		return overdue.Send(ctx, id, id)
	}))
}

func await(ctx context.Context, r wadi.Record[[]byte, []byte]) error {
	if row.Field(r.Value, 1) == payment {
		return deadlines.Cancel(ctx, r.Key)
	}
	return deadlines.Set(ctx, r.Key, r.Time.Add(100*time.Millisecond))
}

func main() {
	app := wadi.New("market")
	// The input is sent in bursts, within which one partition can be written well before the other.
	streams.Build(app, describe, wadi.IdleTime(2*time.Second))
	function.Start(app)
}

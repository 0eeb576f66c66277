package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/streams"
	"github.com/wadi-streams/wadi/tests/chaos/row"
)

// The kinds of trade.
const (
	order = iota
	price
	payment
)

// A trade's time is ten milliseconds for each of its id, and the closing trades' ids start at closingTime.
const timeToPay, closingTime = 45, 100_000

// The market re-keys its trades into a window, a join and an event-time timer. Its results are right only if time passes between its stages.
//
//	trades   trader -> id, kind, item or order's id
//	volumes  item   -> window's start, sum of the ids
//	priced   item   -> order's id, id of the price that it met
//	overdue  order  -> its deadline
var market = newApp(app{name: "market", mostPartitions: 3, burst: 8, feed: feedMarket, closeWith: closeMarket, verify: verifyMarket}, func(a *wadi.App) {
	deadlines, overdue := wadi.NewEventTimers("deadlines", raw), newTopic("overdue")
	await := func(ctx context.Context, r message) error {
		if field(r.Value, 1) == payment {
			return deadlines.Cancel(ctx, r.Key)
		}
		return deadlines.Set(ctx, r.Key, r.Time.Add(timeToPay*time.Millisecond))
	}
	expire := func(ctx context.Context, id []byte, deadline time.Time) error {
		return overdue.Send(ctx, id, row.Of(since(deadline)))
	}

	streams.Build(a, func(b *streams.Builder) {
		all := streams.From(b, newTopic("trades"))
		byItem := func(kind uint32, name string) streams.Stream[[]byte, []byte] {
			some := all.Filter(func(_, trade []byte) bool { return field(trade, 1) == kind })
			return streams.SelectKey(some, func(_, trade []byte) []byte { return row.Of(field(trade, 2)) }).Repartition(name, raw, raw)
		}
		windows := byItem(order, "counted").Window(streams.Tumbling(windowSize * time.Millisecond).Final())
		sums := streams.AggregateWindows(windows, "sums", raw, func(_, trade, sum []byte) []byte { return row.Of(field(sum, 0) + field(trade, 0)) })
		streams.Unwindow(sums, func(_ []byte, window streams.Window, sum []byte) []byte {
			return row.Of(since(window.Start), field(sum, 0))
		}).To(newTopic("volumes"))

		streams.JoinTable(byItem(order, "orders"), byItem(price, "prices").ToTable("prices"), func(_, trade, quote []byte) []byte {
			return row.Of(field(trade, 0), field(quote, 0))
		}).To(newTopic("priced"))

		streams.SelectKey(all.Filter(func(_, trade []byte) bool { return field(trade, 1) != price }), func(_, trade []byte) []byte {
			if field(trade, 1) == payment {
				return row.Of(field(trade, 2))
			}
			return row.Of(field(trade, 0))
		}).Repartition("owed", raw, raw).Handle(await, wadi.Uses(overdue), wadi.OnTimer(deadlines, expire))
	})
})

const items = 4

func feedMarket(w *world) {
	id, kind, about := w.nextID(), pick[uint32](w.dice, order, order, price, payment), w.dice.Uint32N(items)
	if kind == payment {
		about = id - min(id, 1+w.dice.Uint32N(6))
	}
	w.send("trades", record.Record{Key: pick(w.dice, w.keys...), Value: row.Of(id, kind, about), Time: epoch + 10*int64(id)})
}

// closeMarket moves time on in every task, and then once more, as a record waits until a later one has come.
func closeMarket(w *world) {
	trade := func(trader []byte, kind, about uint32) {
		id := closingTime + w.nextID()
		w.send("trades", record.Record{Key: trader, Value: row.Of(id, kind, about), Time: epoch + 10*int64(id)})
	}
	for item := range uint32(items) {
		trade(w.keys[0], order, item)
	}
	for about, partition := uint32(closingTime), 0; partition < int(w.width); about++ {
		if w.placer.Partition(row.Of(about), int(w.width)) == partition {
			trade(w.keys[0], payment, about)
			partition++
		}
	}
	for _, trader := range w.keys[:w.width] {
		trade(trader, price, items)
	}
}

// verifyMarket compares with one task that takes every trade in order of time.
func verifyMarket(w *world) {
	if !w.closing {
		return
	}
	var trades []record.Record
	for _, input := range w.partitions("trades") {
		trades = append(trades, input.committed...)
	}
	slices.SortFunc(trades, func(a, b record.Record) int { return cmp.Compare(a.Time, b.Time) })
	volumes, priced, overdue := rows{}, rows{}, rows{}
	prices, sums := map[uint32]uint32{}, map[[2]uint32]uint32{}
	for _, r := range trades {
		id, about, at := field(r.Value, 0), field(r.Value, 2), uint32(r.Time-epoch)
		switch kind := field(r.Value, 1); {
		case at >= closingTime:
		case kind == price:
			prices[about] = id
		case kind == payment && at <= 10*about+timeToPay:
			delete(overdue, string(row.Of(about)))
		case kind == order:
			sums[[2]uint32{at - at%windowSize, about}] += id
			overdue.add(row.Of(id), row.Of(at+timeToPay))
			if quote, quoted := prices[about]; quoted {
				priced.add(row.Of(about), row.Of(id, quote))
			}
		}
	}
	for _, window := range slices.SortedFunc(maps.Keys(sums), func(a, b [2]uint32) int { return slices.Compare(a[:], b[:]) }) {
		volumes.add(row.Of(window[1]), row.Of(window[0], sums[window]))
	}
	beforeClosing := func(topic string) rows {
		got := w.written(topic)
		for key, values := range got {
			got[key] = slices.DeleteFunc(values, func(value []byte) bool { return field(value, 0) >= closingTime })
		}
		return got
	}
	w.compare("final window", beforeClosing("volumes"), volumes)
	w.compare("join", beforeClosing("priced"), priced)
	w.compare("event-time timer", beforeClosing("overdue"), overdue)
}

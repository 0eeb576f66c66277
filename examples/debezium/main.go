// Command debezium follows a shop's customers and orders through Debezium's
// change events, and keeps the number and the value of each country's orders.
package main

import (
	"context"

	"github.com/shopspring/decimal"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/function"
	"github.com/wadi-streams/wadi/streams"
)

// A Key is a row's primary key.
type Key struct {
	ID int64 `json:"id"`
}

// A Change is a row after a snapshot read, an insert or an update, and nil after a delete.
// The event's "op" and "before" are not needed, as a table knows each row's old value.
type Change[Row any] struct {
	After *Row `json:"after"`
}

// A Customer has the columns that the app uses.
type Customer struct {
	Country string `json:"country"`
}

// An Order belongs to a customer.
type Order struct {
	CustomerID int64           `json:"customer_id"`
	Amount     decimal.Decimal `json:"amount"`
}

// A Sale is an order, joined with its customer.
type Sale struct {
	Country string          `json:"country"`
	Amount  decimal.Decimal `json:"amount"`
}

// A Total is keyed by its country. A sink connector can write it to a database.
type Total struct {
	Orders int64           `json:"orders"`
	Amount decimal.Decimal `json:"amount" connect:"Decimal,scale=2"`
}

var (
	customers = wadi.NewTopic("shop.public.customers", connect.JSON[Key](), connect.JSON[Change[Customer]]())
	orders    = wadi.NewTopic("shop.public.orders", connect.JSON[Key](), connect.JSON[Change[Order]]())
	totals    = wadi.NewTopic("totals", codec.String(), connect.JSON[Total]())
)

// rows returns the table that a topic's changes add up to. Kafka has placed those by the bytes of
// Debezium's keys, schema and all. Under plain ids, each row lies where a join will look for it.
func rows[Row any](b *streams.Builder, changes *wadi.Topic[Key, Change[Row]], name string) streams.Table[int64, Row] {
	byID := wadi.NewRepartition(name, codec.Int64(), codec.JSON[Row]())
	rekey := func(ctx context.Context, r wadi.Record[Key, Change[Row]]) error {
		if r.Value.After == nil { // A delete, or the tombstone that may follow it.
			return byID.SendTombstone(ctx, r.Key.ID)
		}
		return byID.Send(ctx, r.Key.ID, *r.Value.After)
	}
	streams.From(b, changes, wadi.AllowNullValues()).Handle(rekey, wadi.Uses(byID))
	return streams.TableFrom(b, byID, name)
}

func customerOf(_ int64, o Order) (int64, bool) { return o.CustomerID, true }

func sale(_ int64, o Order, c Customer) Sale { return Sale{c.Country, o.Amount} }

func byCountry(_ int64, s Sale) (string, Total) { return s.Country, Total{1, s.Amount} }

func add(a, b Total) Total { return Total{a.Orders + b.Orders, a.Amount.Add(b.Amount)} }

func subtract(a, b Total) Total { return Total{a.Orders - b.Orders, a.Amount.Sub(b.Amount)} }

// App takes topics with any numbers of partitions.
func App() *wadi.App {
	app := wadi.New("shop")
	streams.Build(app, func(b *streams.Builder) {
		sales := streams.JoinForeign(rows(b, orders, "orders"), rows(b, customers, "customers"), "sales", codec.JSON[Sale](), customerOf, sale)
		streams.GroupBy(sales, "by-country", codec.String(), codec.JSON[Total](), byCountry).Reduce("totals", add, subtract).To(totals)
	})
	return app
}

func main() { function.Start(App()) }

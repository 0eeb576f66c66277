package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
)

func total(orders int64, amount string) Total {
	return Total{orders, decimal.RequireFromString(amount)}
}

// follow returns a check of the latest totals, leaving out those that are back at nothing.
func follow(t *testing.T, app local.Harness) func(want map[string]Total) {
	latest := map[string]Total{}
	return func(want map[string]Total) {
		t.Helper()
		for _, r := range local.Read(app, totals) {
			latest[r.Key] = r.Value
		}
		maps.DeleteFunc(latest, func(_ string, total Total) bool { return total.Orders == 0 && total.Amount.IsZero() })
		if diff := cmp.Diff(want, latest); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTotalsFollowBothTables(t *testing.T) {
	app := local.Drive(t, App())
	expect := follow(t, app)
	customer := func(id int64, country string) {
		local.Send(app, customers, Key{id}, Change[Customer]{&Customer{country}})
	}
	order := func(id, customer int64, amount string) {
		local.Send(app, orders, Key{id}, Change[Order]{&Order{customer, decimal.RequireFromString(amount)}})
	}

	order(10, 1, "0.10") // The topics may come in any order.
	customer(1, "GB")
	customer(2, "FR")
	order(11, 1, "0.20")
	expect(map[string]Total{"GB": total(2, "0.30")})

	app.Restart()
	order(11, 2, "0.25")
	expect(map[string]Total{"GB": total(1, "0.10"), "FR": total(1, "0.25")})

	customer(1, "FR")
	expect(map[string]Total{"FR": total(2, "0.35")})

	local.Send(app, orders, Key{10}, Change[Order]{})
	expect(map[string]Total{"FR": total(1, "0.25")})
	local.SendRecords(app, orders, wadi.Record[Key, Change[Order]]{Key: Key{10}, NullValue: true})
	expect(map[string]Total{"FR": total(1, "0.25")})

	local.Send(app, customers, Key{2}, Change[Customer]{})
	expect(map[string]Total{})
}

func TestDebeziumsOwnBytesOnSeveralPartitions(t *testing.T) {
	recorded, err := os.ReadFile("testdata/shop.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	app := local.Start(t, App(), local.Topic(customers.Name(), 3), local.Topic(orders.Name(), 5))
	for line := range bytes.Lines(recorded) {
		var r struct {
			Topic      string
			Key, Value json.RawMessage
		}
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		raw := wadi.NewTopic(r.Topic, codec.Bytes(), codec.Bytes())
		local.SendRecords(app, raw, wadi.Record[[]byte, []byte]{Key: r.Key, Value: r.Value, NullValue: string(r.Value) == "null"})
	}
	follow(t, app)(map[string]Total{"GB": total(1, "24.99"), "FR": total(2, "5.11")})
}

// Command orders totals what each customer spends, and counts what is sold of each item.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/function"
)

type order struct {
	Item  string `json:"item"`
	Cents int64  `json:"cents"`
}

var (
	orders = wadi.NewTopic("orders", codec.String(), codec.JSON[order]())
	totals = wadi.NewTopic("totals", codec.String(), codec.Int64())
	sold   = wadi.NewTopic("sold", codec.String(), codec.String())
	stock  = wadi.NewTopic("stock-levels", codec.String(), codec.Int64())
	spent  = wadi.NewStore("spent", codec.String(), codec.Int64())
	counts = wadi.NewStore("counts", codec.String(), codec.Int64())
	buyers = wadi.NewStore("last-buyer", codec.String(), codec.String())
)

const fee = 0

func bill(ctx context.Context, r wadi.Record[string, order]) error {
	if r.Value.Cents < 0 {
		return fmt.Errorf("%s asks a refund for %s", r.Key, r.Value.Item)
	}
	// This stands for work, so that a burst needs several sandboxes.
	for i, sum := 0, [32]byte{}; i < 1000; i++ {
		sum = sha256.Sum256(sum[:])
	}
	total, _, err := spent.Get(ctx, r.Key)
	total += r.Value.Cents + fee
	return errors.Join(err, spent.Put(ctx, r.Key, total), totals.Send(ctx, r.Key, total), sold.Send(ctx, r.Value.Item, r.Key))
}

func count(ctx context.Context, r wadi.Record[string, string]) error {
	n, _, err := counts.Get(ctx, r.Key)
	return errors.Join(err, counts.Put(ctx, r.Key, n+1), buyers.Put(ctx, r.Key, r.Value), stock.Send(ctx, r.Key, -n-1))
}

func main() {
	app := wadi.New("shop")
	app.Stage("bill", wadi.Handle(orders, bill), wadi.Uses(spent, totals, sold))
	app.Stage("stock", wadi.Handle(sold, count), wadi.Uses(counts, buyers, stock))
	function.Start(app)
}

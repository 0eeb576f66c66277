// Package takeover passes one app between Kafka Streams and Wadi, on real Apache Kafka.
package takeover

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/streams"
)

var (
	inputs  = []string{"clicks", "orders", "payments"}
	outputs = []string{"visits", "trails", "paid"}
)

// port is Takeover.java in Go.
func port(id string) *wadi.App {
	text := func(name string) *wadi.Topic[string, string] {
		return wadi.NewTopic(id+"."+name, codec.String(), codec.String())
	}
	visits := wadi.NewTopic(id+".visits", codec.String(), codec.Int64())
	app := wadi.New(id)
	streams.Build(app, func(b *streams.Builder) {
		clicks, orders, payments := streams.From(b, text("clicks")), streams.From(b, text("orders")), streams.From(b, text("payments"))

		byPage := streams.SelectKey(clicks, func(_, page string) string { return page })
		byPage.Repartition("by-page", codec.String(), codec.String()).Count("visits").To(visits)

		windows := streams.Tumbling(10 * time.Second).Grace(2 * time.Second).Final()
		trails := clicks.Window(windows).Reduce("trails", func(trail, page string) string { return trail + page })
		streams.Unwindow(trails, func(_ string, w streams.Window, trail string) string {
			return fmt.Sprint(w.Start.UnixMilli(), " ", trail)
		}).To(text("trails"))

		streams.LeftJoin(orders, payments, "paid", streams.Within(5*time.Second).Grace(2*time.Second),
			func(_, order string, payment streams.Maybe[string]) string { return order + " " + payment.Value }).To(text("paid"))
	})
	return app
}

// A part is the input of one turn. Its stragglers are sent just as the turn ends.
type part struct{ records, stragglers []kgo.Record }

const (
	turns        = 5
	clicksInTurn = 400
	// In this turn the join takes only payments, so Kafka Streams leaves what Wadi committed for the orders.
	turnWithoutOrders = 2
)

// script returns input that is out of order within the grace, with some clicks that come too late.
func script() (parts [turns]part) {
	random := rand.New(rand.NewPCG(1, 2)) // The input must be repeatable.
	now := time.Now().Add(-time.Hour).Truncate(time.Minute)
	record := func(topic, value string, age time.Duration) kgo.Record {
		age += time.Duration(random.IntN(1500)) * time.Millisecond
		return kgo.Record{Topic: topic, Key: fmt.Appendf(nil, "user%d", random.IntN(12)), Value: []byte(value), Timestamp: now.Add(-age)}
	}
	for turn := range parts {
		p := &parts[turn]
		for i := range clicksInTurn {
			now = now.Add(210 * time.Millisecond)
			var age time.Duration
			if turn > 0 && (i < 4 || random.IntN(20) == 0) {
				age = 20 * time.Second
			}
			if click := record("clicks", fmt.Sprintf("/%d", random.IntN(9)), age); i < clicksInTurn*3/4 || turn == turns-1 {
				p.records = append(p.records, click)
			} else {
				p.stragglers = append(p.stragglers, click)
			}
			if turn != turnWithoutOrders {
				p.records = append(p.records, record("orders", fmt.Sprintf("order%d.%d", turn, i), 0))
			}
			if random.IntN(3) == 0 {
				p.records = append(p.records, record("payments", fmt.Sprintf("payment%d.%d", turn, i), 0))
			}
		}
	}
	return parts
}

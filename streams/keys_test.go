package streams_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

type id struct {
	ID   int    `json:"id"`
	Shop string `json:"shop,omitempty"`
}

var (
	ids                  = codec.JSON[id]()
	idRows, idOrders     = wadi.NewTopic("rows", ids, text), wadi.NewTopic("orders", ids, text)
	rawRows, rawIDOrders = topic("rows"), topic("orders")
)

func built(describe func(*streams.Builder), parts ...wadi.StagePart) *wadi.App {
	app := wadi.New("app")
	streams.Build(app, describe, parts...)
	return app
}

// sendTwenty writes keys as another producer would, by a format that takes the number.
func sendTwenty(d *local.Driver, to *wadi.Topic[string, string], format string) {
	for n := range 20 {
		local.Send(d, to, fmt.Sprintf(format, n), "v")
	}
}

func toOut[K any](s streams.Stream[K, string]) {
	streams.SelectKey(s, func(key K, _ string) string { return fmt.Sprint(key) }).To(out)
}

func haltsWith(t *testing.T, d *local.Driver, words string) {
	t.Helper()
	if halt := d.Halted(); !strings.Contains(halt, words) {
		t.Errorf("the halt does not say %q: %s", words, halt)
	}
}

func expectCount(t *testing.T, d *local.Driver, want int) {
	t.Helper()
	if got := len(local.Read(d, out)); got != want {
		t.Errorf("%d results, want %d", got, want)
	}
}

func TestInputsThatSpellKeysDifferentlyHaltOrMeet(t *testing.T) {
	join := func(moveOrders, moveRows bool) *wadi.App {
		return built(func(b *streams.Builder) {
			rows, orders := streams.From(b, idRows), streams.From(b, idOrders)
			if moveOrders {
				orders = orders.Repartition("orders")
			}
			if moveRows {
				rows = rows.Repartition("rows")
			}
			toOut(streams.JoinTable(orders, rows.ToTable("rows"), func(_ id, order, _ string) string { return order }))
		})
	}
	const plain, spaced = `{"id":%d}`, `{"id": %d}`
	for _, c := range []struct {
		name, rows, orders string
		moveOrders, halts  bool
	}{
		{"as Wadi spells them", plain, plain, true, false},
		{"alike, but not as Wadi does", spaced, spaced, false, false},
		{"a space, against Wadi's", spaced, plain, true, true},
		{"a space, against another producer's", spaced, plain, false, true},
		{"fields in another order", `{"id":%d,"shop":"a"}`, `{"shop":"a","id":%d}`, false, true},
		{"an escape that Wadi would make", `{"id":%d,"shop":"A&B"}`, `{"id":%d,"shop":"A&B"}`, true, true},
		{"a field that the app does not read", `{"id":%d,"region":1}`, plain, false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			play := func(app *wadi.App, partitions int) *local.Driver {
				d := local.Drive(t, app, local.Partitions(partitions))
				sendTwenty(d, rawRows, c.rows)
				d.Advance(time.Second)
				sendTwenty(d, rawIDOrders, c.orders)
				return d
			}
			if d := play(join(c.moveOrders, false), 3); c.halts {
				d.Restart()
				haltsWith(t, d, "through a repartition topic")
			} else {
				expectCount(t, d, 20)
			}
			expectCount(t, play(join(true, true), 3), 20)
			expectCount(t, play(join(c.moveOrders, false), 1), 20)
		})
	}
}

func TestAProducerThatRespellsItsKeysCannotSplitACount(t *testing.T) {
	counting := func(parts ...wadi.StagePart) *local.Driver {
		d := local.Drive(t, built(func(b *streams.Builder) { streams.From(b, idOrders).Count("counts") }, parts...))
		sendTwenty(d, rawIDOrders, `{"id":%d}`)
		d.Restart()
		sendTwenty(d, rawIDOrders, `{ "id":%d }`)
		return d
	}
	haltsWith(t, counting(), "wadi.AnyPartitioner")
	counting(wadi.AnyPartitioner())
}

func TestAGlobalTableFindsKeysHoweverTheyAreSpelled(t *testing.T) {
	d := local.Drive(t, built(func(b *streams.Builder) {
		toOut(streams.JoinGlobal(streams.From(b, idOrders), wadi.NewGlobalTable(idRows), func(key id, _ string) id { return key }, func(_ id, _, row string) string { return row }))
	}))
	sendTwenty(d, rawRows, `{"id": %d}`)
	sendTwenty(d, rawIDOrders, `{"id":%d}`)
	expectCount(t, d, 20)

	// These go to other partitions than their rows.
	d.Advance(time.Second)
	for n := range 15 {
		local.SendRecords(d, rawRows, record{Key: fmt.Sprintf(`{ "id" : %d }`, n), NullValue: true})
	}
	for range 2 {
		sendTwenty(d, rawIDOrders, `{"id":%d}`)
		expectCount(t, d, 5)
		d.Restart()
	}
	local.Send(d, rawRows, "no JSON", "v")
	sendTwenty(d, rawIDOrders, `{"id":%d}`)
	haltsWith(t, d, "a global table, cannot be read")
}

func TestADeployThatRespellsKeysHalts(t *testing.T) {
	type wider struct {
		ID     int    `json:"id"`
		Region string `json:"region"`
	}
	before, after := wadi.NewTopic("keyed", ids, text), wadi.NewTopic("keyed", codec.JSON[wider](), text)
	d := local.Drive(t, built(func(b *streams.Builder) {
		streams.SelectKey(streams.From(b, in), func(_, _ string) id { return id{ID: 1} }).To(before)
	}))
	send(d, in, "a", "", 1)
	sending := func(to *wadi.Topic[wider, string]) *wadi.App {
		return built(func(b *streams.Builder) {
			streams.SelectKey(streams.From(b, in), func(_, _ string) wider { return wider{ID: 1} }).To(to)
		})
	}
	d.Deploy(sending(after))
	send(d, in, "a", "", 2)
	haltsWith(t, d, "WithKeyVersion(1)")
	d.Deploy(sending(after.WithKeyVersion(1)))
	if got := local.Read(d, topic("keyed")); len(got) != 2 || got[1].Key != `{"id":1,"region":""}` {
		t.Error("got", got)
	}

	d = local.Drive(t, built(func(b *streams.Builder) { streams.From(b, idOrders).Count("counts") }))
	sendTwenty(d, rawIDOrders, `{"id":%d}`)
	d.Deploy(built(func(b *streams.Builder) {
		streams.From(b, wadi.NewTopic("orders", codec.JSON[wider](), text)).Count("counts")
	}))
	haltsWith(t, d, `store "counts" holds keys`)
}

func TestWindowedResultsJoinThroughTheirTopics(t *testing.T) {
	windows := streams.Tumbling(ms)
	keys := streams.WindowKeys(text, windows)
	first, second := wadi.NewTopic("first", keys, codec.Int64()), wadi.NewTopic("second", keys, codec.Int64())
	run := func(respread bool) *local.Driver {
		d := local.Drive(t, built(func(b *streams.Builder) {
			clicks := streams.From(b, in)
			clicks.Window(windows).Count("a").To(first)
			clicks.Window(windows).Count("b").To(second)
			right := streams.From(b, second)
			if respread {
				right = right.Repartition("whole")
			}
			toOut(streams.JoinTables(streams.TableFrom(b, first, "left"), right.ToTable("right"), func(streams.WindowKey[string], int64, int64) string { return "" }).ToStream())
		}))
		for at := range int64(20) {
			send(d, in, fmt.Sprint("key", at%5), "", at)
		}
		return d
	}
	expectCount(t, run(false), 20)
	// A repartition topic places them by their times too.
	haltsWith(t, run(true), "murmur2")
}

func TestAForeignKeyJoinOutlivesNewFieldsAndAnySpellingOfItsLeftKeys(t *testing.T) {
	type order struct{ Customer string }
	type widerOrder struct{ Customer, Note string }
	d := local.Drive(t, foreignJoin(func(o order) string { return o.Customer }))
	local.Send(d, other, "ada", "London")
	for n := range 20 {
		local.Send(d, rawIDOrders, fmt.Sprintf(`{"id": %d}`, n), `{"Customer": "ada"}`)
	}
	expectCount(t, d, 20)

	d.Deploy(foreignJoin(func(o widerOrder) string { return o.Customer }))
	local.Send(d, other, "ada", "Paris")
	local.SendRecords(d, other, record{Key: "ada", NullValue: true})
	got := map[string]int{}
	for _, r := range local.Read(d, out) {
		got[fmt.Sprint(r.Value, len(r.Headers))]++
	}
	if len(got) != 2 || got["Paris0"] != 20 || got["0"] != 20 {
		t.Error("got", got)
	}
}

func foreignJoin[V any](customerOf func(V) string) *wadi.App {
	return built(func(b *streams.Builder) {
		orders := streams.TableFrom(b, wadi.NewTopic("orders", ids, codec.JSON[V]()), "orders")
		toOut(streams.JoinForeign(orders, streams.TableFrom(b, other, "cities"), "joined", text,
			func(_ id, order V) (string, bool) { return customerOf(order), true }, func(_ id, _ V, city string) string { return city }).ToStream())
	})
}

func TestARecordBetweenStagesThatCannotBeReadIsNeverDropped(t *testing.T) {
	passing := func(values codec.Codec[int64], fail bool) *wadi.App {
		between, app := wadi.NewRepartition("between", text, values), wadi.New("app")
		app.Stage("first", wadi.Uses(between), wadi.Handle(in, func(ctx context.Context, r record) error { return between.Send(ctx, r.Key, 7) }))
		app.Stage("second", wadi.Uses(out), wadi.SkipBadRecords(), wadi.Handle(between, func(ctx context.Context, r wadi.Record[string, int64]) error {
			if fail {
				return wadi.Retry(context.DeadlineExceeded)
			}
			return out.Send(ctx, r.Key, fmt.Sprint(r.Value))
		}))
		return app
	}
	d := local.Drive(t, passing(codec.Int64(), true))
	send(d, in, "a", "", 1)
	d.Deploy(passing(codec.JSON[int64](), false))
	haltsWith(t, d, "wadi skip --topic between-repartition")
	d.Deploy(passing(codec.Int64(), false))
	expect(t, d, out, "a=7")
}

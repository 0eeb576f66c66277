package streams_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

func TestSpellingsAreComparedAcrossAColdStart(t *testing.T) {
	for rows, orders := range map[string]string{
		`{"id":%d}`:               `{"id":%d,"shop":null}`,
		`{"id":%d,"shop":""}`:     `{"id":%d}`,
		`{"id":%d,"region":"eu"}`: `{"id":%d}`,
		`{"id":%d,"shop":"é"}`:    `{"id":%d,"shop":"\u00e9"}`,
	} {
		t.Run(rows, func(t *testing.T) {
			d := local.Drive(t, built(func(b *streams.Builder) {
				toOut(streams.JoinTable(streams.From(b, idOrders), streams.TableFrom(b, idRows, "rows"), func(id, string, string) string { return "" }))
			}))
			sendTwenty(d, rawRows, rows)
			d.Restart()
			d.Advance(time.Second)
			sendTwenty(d, rawIDOrders, orders)
			haltsWith(t, d, "spells its key")
		})
	}
}

func TestOneProducersKeysOfManyShapesAreNoReasonToHalt(t *testing.T) {
	type route struct {
		N        int
		From, To []string
		Via, End *id
		Note     *string `json:",omitempty"`
		Tags     map[string]int
	}
	routes := wadi.NewTopic("routes", codec.JSON[route](), text)
	d := local.Drive(t, built(func(b *streams.Builder) {
		toOut(streams.MapValues(streams.From(b, routes).Count("c").ToStream(), func(route, int64) string { return "" }))
	}))
	one, two := []string{"a"}, []string{"a", "b"}
	keys := []route{
		{From: one, To: two}, {From: two, To: one}, {Via: &id{}}, {End: &id{}}, {}, {Note: new("")}, {Note: new("é")}, {Note: new("\u2028😀")},
		{Tags: map[string]int{"a": 1}}, {Tags: map[string]int{"A": 1}}, {Tags: map[string]int{}},
	}
	for n := range 20 {
		for _, key := range keys {
			key.N = n
			local.Send(d, routes, key, "")
		}
	}
	expectCount(t, d, 20*len(keys))
}

func TestAKeyWithHalfALetterIsNoReasonToHalt(t *testing.T) {
	d := local.Drive(t, built(func(b *streams.Builder) {
		cut := streams.SelectKey(streams.From(b, in), func(key, _ string) id { return id{Shop: key[:4]} })
		store := wadi.NewStore("seen", ids, text)
		joined := streams.LeftJoinTable(cut.Repartition("cut", ids, text), streams.TableFrom(b, idRows, "rows"), func(id, string, streams.Maybe[string]) string { return "" })
		toOut(joined)
		streams.From(b, other).Handle(func(ctx context.Context, r record) error { return store.Put(ctx, id{Shop: r.Key[:4]}, "") }, wadi.Uses(store))
	}))
	for range 2 {
		local.Send(d, other, "café", "")
		local.Send(d, in, "café", "")
		d.Restart()
	}
	expectCount(t, d, 2)
}

// keyedBy stores records, or sends them on, under the keys that a function makes of theirs.
func keyedBy[K any](key func(string) K, stores bool) *wadi.App {
	store, keyed := wadi.NewStore("seen", codec.JSON[K](), text), wadi.NewTopic("keyed", codec.JSON[K](), text)
	app := wadi.New("app")
	app.Stage("stage", wadi.Uses(store, keyed, out), wadi.Handle(in, func(ctx context.Context, r record) error {
		if !stores {
			return keyed.Send(ctx, key(r.Key), "")
		}
		if err := store.Put(ctx, key(r.Key), ""); err != nil {
			return err
		}
		return out.Send(ctx, r.Key, "")
	}))
	return app
}

func TestADeployThatRespellsAnOptionalFieldHalts(t *testing.T) {
	type before struct {
		Name string `json:"name"`
		Rare string `json:"rare,omitempty"`
	}
	type renamed struct {
		Name string `json:"name"`
		Rare string `json:"seldom,omitempty"`
	}
	type wider struct {
		Name  string `json:"name"`
		Rare  string `json:"rare,omitempty"`
		Extra string `json:"extra,omitempty"`
	}
	first := func(key string) before { return before{key, map[string]string{"last": "x"}[key]} }
	second := func(key string) renamed { return renamed(first(key)) }

	d := local.Drive(t, keyedBy(first, false))
	local.Send(d, in, "last", "")
	d.Deploy(keyedBy(second, false))
	local.Send(d, in, "last", "")
	haltsWith(t, d, "WithKeyVersion(1)")

	// Only one key of many has the field.
	d = local.Drive(t, keyedBy(first, true), local.Partitions(1))
	const many = 5000
	for n := range many {
		local.Send(d, in, fmt.Sprint(n), "")
	}
	local.Send(d, in, "last", "")
	d.Deploy(keyedBy(second, true))
	haltsWith(t, d, `store "seen" holds keys`)
	d.Deploy(keyedBy(func(key string) wider { return wider{Name: key} }, true))
	local.Send(d, in, "more", "")
	expectCount(t, d, many+2)
}

func TestAGlobalTableWhoseKeysAllReadAsNothingHalts(t *testing.T) {
	joining := func(keys codec.Codec[id]) *wadi.App {
		return built(func(b *streams.Builder) {
			rows := wadi.NewGlobalTable(wadi.NewTopic("rows", keys, text))
			toOut(streams.JoinGlobal(streams.From(b, idOrders), rows, func(key id, _ string) id { return key }, func(_ id, _, row string) string { return row }))
		}, wadi.SkipBadRecords())
	}
	d := local.Drive(t, joining(ids))
	sendKeyed(d, "rows", connect.JSON[id](), func(n int64) id { return id{ID: int(n)} })
	sendTwenty(d, rawIDOrders, `{"id":%d}`)
	haltsWith(t, d, "connect.JSON")
	d.Deploy(joining(connect.JSON[id]()))
	expectCount(t, d, 20)
}

func TestEveryKindOfStoreOutlivesANewOptionalFieldInItsKeys(t *testing.T) {
	type narrow struct {
		ID int `json:"id"`
	}
	d := local.Drive(t, storing[narrow]())
	sendTwenty(d, rawIDOrders, `{"id":%d}`)
	d.Deploy(storing[id]())
	sendTwenty(d, rawIDOrders, `{"id":%d}`)
	expectCount(t, d, 40)
}

func storing[K any]() *wadi.App {
	return built(func(b *streams.Builder) {
		s := streams.From(b, wadi.NewTopic("orders", codec.JSON[K](), text))
		s.Window(streams.Tumbling(time.Hour)).Count("windows").Suppress("held", time.Hour)
		s.Window(streams.Sessions(time.Hour)).Count("sessions")
		s.ToVersionedTable("versions", time.Hour)
		s.Grace("waiting", time.Hour)
		streams.LeftJoin(s, s, "joined", streams.Within(time.Hour), func(K, string, streams.Maybe[string]) string { return "" })
		toOut(s)
	})
}

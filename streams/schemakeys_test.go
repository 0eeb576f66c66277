package streams_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

type rowKey struct {
	ID   int64  `avro:"id" json:"id"`
	Kind string `avro:"kind" json:"kind"`
}

// avroKeys gives schemas that differ only in a property. With an enum, the zero key cannot be written.
func avroKeys(owner string, enum bool) codec.Codec[rowKey] {
	kind := map[bool]string{false: `"string"`, true: `{"type": "enum", "name": "Kind", "symbols": ["row"]}`}[enum]
	return avro.Codec[rowKey](fmt.Sprintf(`{"type": "record", "name": "Key", "connect.name": %q, "fields": [{"name": "id", "type": "long"}, {"name": "kind", "type": %s}]}`, owner, kind))
}

func sendKeyed[K any](d *local.Driver, name string, keys codec.Codec[K], keyOf func(int64) K) {
	for n := range int64(20) {
		local.Send(d, wadi.NewTopic(name, keys, text), keyOf(n), "v")
	}
	d.Advance(time.Second)
}

func rowKeyOf(n int64) rowKey { return rowKey{n, "row"} }

func TestKeysOfAnotherSchemaHaltAJoinAndAreFoundInAGlobalTable(t *testing.T) {
	type narrowKey struct {
		ID   int32  `json:"id"`
		Kind string `json:"kind"`
	}
	for name, c := range map[string]struct {
		keys     codec.Codec[rowKey]
		sendRows func(*local.Driver)
	}{
		"Avro": {avroKeys("app", false), func(d *local.Driver) { sendKeyed(d, "rows", avroKeys("producer", false), rowKeyOf) }},
		"Connect": {connect.JSON[rowKey](), func(d *local.Driver) {
			sendKeyed(d, "rows", connect.JSON[narrowKey](), func(n int64) narrowKey { return narrowKey{int32(n), "row"} })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			rows, orders := wadi.NewTopic("rows", c.keys, text), wadi.NewTopic("orders", c.keys, text)
			first := func(_ rowKey, order, _ string) string { return order }
			play := func(join func(*streams.Builder, streams.Stream[rowKey, string]) streams.Stream[rowKey, string]) *local.Driver {
				d := local.Drive(t, built(func(b *streams.Builder) { toOut(join(b, streams.From(b, orders))) }))
				c.sendRows(d)
				sendKeyed(d, "orders", c.keys, rowKeyOf)
				return d
			}
			type keyed = streams.Stream[rowKey, string]
			haltsWith(t, play(func(b *streams.Builder, s keyed) keyed {
				return streams.JoinTable(s, streams.TableFrom(b, rows, "rows"), first)
			}), "spells its key")
			expectCount(t, play(func(b *streams.Builder, s keyed) keyed {
				return streams.JoinTable(s.Repartition("orders"), streams.From(b, rows).Repartition("rows").ToTable("rows"), first)
			}), 20)
			expectCount(t, play(func(_ *streams.Builder, s keyed) keyed {
				return streams.JoinGlobal(s, wadi.NewGlobalTable(rows), func(key rowKey, _ string) rowKey { return key }, first)
			}), 20)
		})
	}
}

func TestANewKeySchemaHaltsAStoreAndAnOutput(t *testing.T) {
	for _, enum := range []bool{false, true} {
		for want, use := range map[string]func(s streams.Stream[rowKey, string], keys codec.Codec[rowKey]){
			"holds keys": func(s streams.Stream[rowKey, string], _ codec.Codec[rowKey]) { s.Count("counts") },
			"WithKeyVersion": func(s streams.Stream[rowKey, string], keys codec.Codec[rowKey]) {
				s.To(wadi.NewTopic("copy", keys, text))
			},
		} {
			app := func(version string) *wadi.App {
				keys := avroKeys(version, enum)
				return built(func(b *streams.Builder) { use(streams.From(b, wadi.NewTopic("rows", keys, text)), keys) })
			}
			d := local.Drive(t, app("first"))
			sendKeyed(d, "rows", avroKeys("first", enum), rowKeyOf)
			d.Deploy(app("second"))
			sendKeyed(d, "rows", avroKeys("first", enum), rowKeyOf)
			haltsWith(t, d, want)
		}
	}
}

func TestAForeignKeyJoinTakesValuesThatHoldMaps(t *testing.T) {
	orders := wadi.NewTopic("orders", text, avro.Codec[map[string]string](`{"type": "map", "values": "string"}`))
	d := local.Drive(t, built(func(b *streams.Builder) {
		streams.JoinForeign(streams.TableFrom(b, orders, "orders"), streams.TableFrom(b, other, "cities"), "joined", text,
			func(_ string, order map[string]string) (string, bool) { return order["customer"], true }, func(_ string, _ map[string]string, city string) string { return city }).To(out)
	}))
	local.Send(d, other, "ada", "London")
	for n := range 100 {
		local.Send(d, orders, fmt.Sprint(n), map[string]string{"customer": "ada", "a": "", "b": "", "c": ""})
	}
	expectCount(t, d, 100)
}

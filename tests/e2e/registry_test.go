package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/glue"
	"github.com/wadi-streams/wadi/codec/registry/protobuf"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/local"
)

const (
	amountV1 = `{"type":"record","name":"Amount","fields":[{"name":"cents","type":"int"}]}`
	amountV2 = `{"type":"record","name":"Amount","fields":[{"name":"cents","type":"long"},{"name":"currency","type":"string","default":"EUR"}]}`
	// amountBroken cannot read the others.
	amountBroken = `{"type":"record","name":"Amount","fields":[{"name":"cents","type":"long"},{"name":"currency","type":"string"}]}`
)

type amount struct {
	Cents    int64  `avro:"cents"`
	Currency string `avro:"currency"`
}

func (w *world) amounts(topic, schema string, options ...registry.Option) *wadi.Topic[string, amount] {
	return wadi.NewTopic(w.name(topic), codec.String(), avro.Codec[amount](schema, options...))
}

// summing keeps and sends each key's total, and dead-letters what it cannot read.
func (w *world) summing(keySchema, schema string, options ...registry.Option) *wadi.App {
	in, out := w.amounts("in", schema, options...), w.amounts("out", schema, options...)
	totals := wadi.NewStore("totals", avro.Codec[string](keySchema, options...), avro.Codec[amount](schema, options...))
	app := wadi.New(w.id)
	app.Stage("sum", wadi.Uses(totals, out), wadi.DeadLetters(w.name("dead")), wadi.Handle(in, func(ctx context.Context, r wadi.Record[string, amount]) error {
		total, found, err := totals.Get(ctx, r.Key)
		if err != nil {
			return err
		}
		if !found {
			total.Currency = r.Value.Currency
		}
		total.Cents += r.Value.Cents
		if err := totals.Put(ctx, r.Key, total); err != nil {
			return err
		}
		return out.Send(ctx, r.Key, total)
	}))
	return app
}

func (w *world) deadAmounts() map[string][]string {
	return local.ReadByKey(w, wadi.NewTopic(w.name("dead"), codec.String(), codec.String()))
}

func TestSchemasEvolveAcrossADeploy(t *testing.T) {
	for name, options := range map[string][]registry.Option{"prefix": nil, "header": {registry.IDInHeader()}, "glue": {glue.Compressed()}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(w.summing(`"string"`, amountV1, options...))
			local.Send(w, w.amounts("in", amountV1, options...), "a", amount{Cents: 1})
			w.quiet()
			check(t, w.Deploy(t.Context(), local.InProcess(w.summing(`"string"`, amountV2, options...))))
			local.Send(w, w.amounts("in", amountV1, options...), "a", amount{Cents: 2})
			local.Send(w, w.amounts("in", amountV2, options...), "b", amount{1 << 40, "CHF"})
			equal(t, local.ReadByKey(w, w.amounts("out", amountV2, options...)), map[string][]amount{"a": {{1, "EUR"}, {3, "EUR"}}, "b": {{1 << 40, "CHF"}}})
		})
	}
}

func TestAnIncompatibleSchemaHaltsAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	out := w.amounts("out", amountV1)
	sending := func(schema string) *wadi.App {
		to := w.amounts("out", schema)
		app := wadi.New(w.id)
		app.Stage("send", wadi.Uses(to), wadi.DeadLetters(w.name("dead")), wadi.Handle(w.in, func(ctx context.Context, r wadi.Record[string, string]) error {
			return to.Send(ctx, r.Key, amount{Cents: 1})
		}))
		return app
	}
	w.start(sending(amountV1))
	w.send("a")
	w.quiet()
	check(t, w.Deploy(t.Context(), local.InProcess(sending(amountBroken))))
	w.send("b")
	contains(t, w.Halted(), "incompatible with subject", out.Name()+"-value")
	check(t, w.Deploy(t.Context(), local.InProcess(sending(amountV1))))
	equal(t, local.ReadByKey(w, out), map[string][]amount{"a": {{Cents: 1}}, "b": {{Cents: 1}}})
	equal(t, len(w.deadAmounts()), 0)
}

func TestAnOutputDoesNotInheritItsInputsSchemaID(t *testing.T) {
	w := newWorld(t)
	w.start(w.summing(`"string"`, amountV2))
	local.Send(w, w.amounts("in", amountV1, registry.IDInHeader()), "a", amount{Cents: 1})
	got := local.Read(w, w.amounts("out", amountV2))
	equal(t, len(got), 1)
	equal(t, got[0].Value, amount{1, "EUR"})
	equal(t, len(got[0].Headers), 0)
}

func TestARecordWaitsForASchemaThatTheRegistryLacks(t *testing.T) {
	w := newWorld(t)
	w.start(w.summing(`"string"`, amountV2), local.Env("WADI_REGISTRY_WAIT=1m"))
	w.Registry.SeedSchema(w.name("in")+"-value", 1, 1, sr.Schema{Schema: amountV2})
	check(t, w.client().ProduceSync(t.Context(), &kgo.Record{Topic: w.name("in"), Key: []byte("a"), Value: []byte{0, 0, 0, 0, 9, 2}}).FirstErr())
	w.eventually("a task misses the schema", func() bool {
		return slices.ContainsFunc(w.reports(), func(r lease.TaskReport) bool { return strings.Contains(r.Cause, "does not have yet") })
	})
	w.Registry.SeedSchema(w.name("in")+"-value", 2, 9, sr.Schema{Schema: amountV1})
	w.eventually("the record is read", func() bool { return len(local.Read(w, w.amounts("out", amountV2))) == 1 })
	equal(t, len(w.deadAmounts()), 0)
}

func TestARegistryOutageDeadLettersNothing(t *testing.T) {
	w := newWorld(t)
	w.start(w.summing(`"string"`, amountV1))
	resume := w.pause()
	local.Send(w, w.amounts("in", amountV1), "a", amount{Cents: 1})
	check(t, w.client().ProduceSync(t.Context(), &kgo.Record{Topic: w.name("in"), Key: []byte("bad"), Value: []byte("{}")}).FirstErr())
	w.Registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	resume()
	w.eventually("a task meets the outage", func() bool {
		return slices.ContainsFunc(w.reports(), func(r lease.TaskReport) bool {
			return r.Outcome == lease.Failed && strings.Contains(r.Cause, "status 503")
		})
	})
	w.Registry.ClearInterceptors()
	equal(t, local.ReadByKey(w, w.amounts("out", amountV1)), map[string][]amount{"a": {{Cents: 1}}})
	equal(t, w.deadAmounts(), map[string][]string{"bad": {"{}"}})
}

// centsApp turns Confluent's Avro into Glue's Protobuf.
func (w *world) centsApp() *wadi.App {
	app, out := wadi.New(w.id), w.cents()
	app.Stage("cents", wadi.Uses(out), wadi.Handle(w.amounts("in", amountV2), func(ctx context.Context, r wadi.Record[string, amount]) error {
		return out.Send(ctx, r.Key, wrapperspb.Int64(r.Value.Cents))
	}))
	return app
}

func (w *world) cents() *wadi.Topic[string, *wrapperspb.Int64Value] {
	return wadi.NewTopic(w.name("cents"), codec.String(), protobuf.Codec[*wrapperspb.Int64Value](glue.Registry()))
}

func TestAProcessFindsTheRegistriesWhichOutliveTheRun(t *testing.T) {
	w := newWorld(t)
	data := local.DataDir(t.TempDir())
	w.startChild("cents", nil, data)
	local.Send(w, w.amounts("in", amountV1), "a", amount{Cents: 7})
	w.quiet()
	check(t, w.Close())

	w.startChild("cents", nil, data)
	got := local.Read(w, w.cents())
	equal(t, len(got), 1)
	equal(t, got[0].Value.GetValue(), 7)
	contains(t, w.exits(0, "wadi doctor"), "ok       schema registry", "ok       AWS Glue Schema Registry")
}

package main

import (
	"context"
	"encoding/hex"
	"time"

	"google.golang.org/protobuf/types/known/apipb"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/protobuf"
)

// echo decodes each value and encodes it again.
func echo[V any](values codec.Codec[V], from func([]byte) V) entry {
	source, sink := wadi.NewTopic("in", codec.String(), values), wadi.NewTopic("out", codec.String(), values)
	pass := func(ctx context.Context, r wadi.Record[string, V]) error { return sink.Send(ctx, r.Key, r.Value) }
	return entry{
		build: func(app *wadi.App) { app.Stage("echo", wadi.Handle(source, pass), wadi.Uses(sink)) },
		model: echoes,
		encode: func(ctx context.Context, value []byte) ([]byte, error) {
			return values.Encode(ctx, codec.Field{Topic: "in"}, nil, from(value))
		},
	}
}

// A payment made from 100 bytes takes about 170 as JSON.
type payment struct {
	ID       string    `json:"id" avro:"id"`
	Customer string    `json:"customer" avro:"customer"`
	Note     string    `json:"note" avro:"note"`
	Cents    int64     `json:"cents" avro:"cents"`
	At       time.Time `json:"at" avro:"at"`
	Approved bool      `json:"approved" avro:"approved"`
}

func newPayment(v []byte) payment {
	return payment{
		ID: hex.EncodeToString(v[:10]), Customer: group("k", v), Note: hex.EncodeToString(v[:len(v)/4]),
		Cents: amount(v) * 199, At: time.Unix(1_700_000_000+amount(v), 0).UTC(), Approved: v[1]%2 == 0,
	}
}

var avroPayments = avro.Codec[payment](`{"type": "record", "name": "Payment", "fields": [
	{"name": "id", "type": "string"}, {"name": "customer", "type": "string"}, {"name": "note", "type": "string"},
	{"name": "cents", "type": "long"}, {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "approved", "type": "boolean"}
]}`)

// A well-known message of a payment's shape saves generating one.
var protobufMethods = protobuf.Codec[*apipb.Method]()

func newMethod(v []byte) *apipb.Method {
	p := newPayment(v)
	return &apipb.Method{Name: p.ID, RequestTypeUrl: p.Customer, ResponseTypeUrl: p.Note, RequestStreaming: p.Approved}
}

package main

import (
	"context"
	"encoding/hex"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/apipb"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/glue"
	"github.com/wadi-streams/wadi/codec/registry/jsonschema"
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

// reframed is echo for a codec whose output has other bytes than its input.
func reframed[V any](values codec.Codec[V], from func([]byte) V) entry {
	e := echo(values, from)
	e.expect = func(ctx context.Context, value []byte) ([]byte, error) {
		return values.Encode(ctx, codec.Field{Topic: "out", Headers: new(codec.Headers)}, nil, from(value))
	}
	return e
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

const paymentSchema = `{"type": "record", "name": "Payment", "fields": [
	{"name": "id", "type": "string"}, {"name": "customer", "type": "string"}, {"name": "note", "type": "string"},
	{"name": "cents", "type": "long"}, {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "approved", "type": "boolean"}
]}`

// A refund is the other type of a topic or union that has two.
type refund struct {
	ID string `avro:"id"`
}

const refundSchema = `{"type": "record", "name": "Refund", "fields": [{"name": "id", "type": "string"}]}`

func newEvent(v []byte) any { return newPayment(v) }

var (
	avroPayments = avro.Codec[payment](paymentSchema)
	avroInHeader = avro.Codec[payment](paymentSchema, registry.IDInHeader())
	avroEvents   = registry.OneOf[any](registry.Case(avro.Codec[refund](refundSchema)), registry.Case(avroPayments))
	avroUnion    = avro.Codec[any]("["+refundSchema+","+paymentSchema+"]", avro.Branch[refund]("Refund"), avro.Branch[payment]("Payment"))
	gluePayments = avro.Codec[payment](paymentSchema, glue.Registry())
	zlibPayments = avro.Codec[payment](paymentSchema, glue.Compressed())
)

// evolved reads payments with a later schema, in which the note is optional.
func evolved() entry {
	e := reframed(avro.Codec[payment](strings.Replace(paymentSchema, `"note", "type": "string"`, `"note", "type": ["null", "string"]`, 1)), newPayment)
	e.encode = echo(avroPayments, newPayment).encode
	return e
}

var jsonSchemaPayments = jsonschema.Codec[payment](`{"title": "Payment", "type": "object", "required": ["id", "customer", "note", "cents", "at", "approved"], "properties": {
	"id": {"type": "string"}, "customer": {"type": "string"}, "note": {"type": "string"},
	"cents": {"type": "integer"}, "at": {"type": "string"}, "approved": {"type": "boolean"}
}}`)

// A well-known message of a payment's shape saves generating one.
var protobufMethods, glueMethods = protobuf.Codec[*apipb.Method](), protobuf.Codec[*apipb.Method](glue.Registry())

func newMethod(v []byte) *apipb.Method {
	p := newPayment(v)
	return &apipb.Method{Name: p.ID, RequestTypeUrl: p.Customer, ResponseTypeUrl: p.Note, RequestStreaming: p.Approved}
}

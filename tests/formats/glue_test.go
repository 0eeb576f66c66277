package formats

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/caarlos0/env/v11"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	gluecodec "github.com/wadi-streams/wadi/codec/registry/glue"
	"github.com/wadi-streams/wadi/codec/registry/jsonschema"
	"github.com/wadi-streams/wadi/codec/registry/protobuf"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/formats/shop"
)

const invoiceAvro = `{"type": "record", "name": "Invoice", "namespace": "shop", "fields": [
	{"name": "id", "type": "string"}, {"name": "note", "type": ["null", "string"]},
	{"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
	{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "fees", "type": {"type": "map", "values": "long"}}
]}`

type invoice struct {
	ID    string           `avro:"id"`
	Note  *string          `avro:"note"`
	Total *big.Rat         `avro:"total"`
	At    time.Time        `avro:"at"`
	Fees  map[string]int64 `avro:"fees"`
}

const paymentJSON = `{"$schema": "http://json-schema.org/draft-07/schema#", "title": "Payment", "type": "object",
	"properties": {"id": {"type": "string"}, "cents": {"type": "integer"}}, "required": ["id", "cents"]}`

type payment struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

// An exchange is one value that Java and Wadi both write, each for the other to read.
type exchange struct {
	Endpoint, Topic                string
	Format, Schema, Message, Value string
	Compressed                     bool
	Wadis                          []byte

	write func(context.Context) ([]byte, error)
	// read says how Java's bytes differ from the value.
	read func(context.Context, []byte) string
}

func exchanges() (all []exchange) {
	file := base64.StdEncoding.EncodeToString(must(proto.Marshal(protodesc.ToFileDescriptorProto(shop.File_shop_proto))))
	order := &shop.Order{
		Id: "o-1", Fees: map[string]int64{"post": 499}, Lines: []*shop.Order_Line{{Sku: "tea", Count: 2}}, At: &timestamppb.Timestamp{Seconds: 1_700_000_000},
		Note: new(""), State: shop.Order_PAID, Payer: &shop.Order_Account{Account: -5},
	}
	for i, option := range []registry.Option{gluecodec.Registry(), gluecodec.Compressed()} {
		add := func(e exchange, with func(*exchange)) {
			e.Topic, e.Compressed = fmt.Sprint("topic-", len(all)), i == 1
			with(&e)
			all = append(all, e)
		}
		add(exchange{Format: "AVRO", Schema: invoiceAvro, Value: `{"id": "naïve", "note": {"string": ""}, "total": "\u0004\u00d2", "at": 1700000000123, "fees": {"post": -1}}`},
			as(avro.Codec[invoice](invoiceAvro, option), invoice{"naïve", new(""), big.NewRat(1234, 100), time.UnixMilli(1_700_000_000_123), map[string]int64{"post": -1}}))
		add(exchange{Format: "JSON", Schema: paymentJSON, Value: `{"id": "日本", "cents": 9007199254740993}`},
			as(jsonschema.Codec[payment](paymentJSON, option), payment{"日本", 1<<53 + 1}))
		add(exchange{Format: "PROTOBUF", Schema: file, Message: "Order", Value: `id: "o-1" fees {key: "post" value: 499} lines {sku: "tea" count: 2} at {seconds: 1700000000} note: "" state: PAID account: -5`},
			as(protobuf.Codec[*shop.Order](option), order))
		add(exchange{Format: "PROTOBUF", Schema: file, Message: "Order.Line", Value: `sku: "tea" count: 2`}, as(protobuf.Codec[*shop.Order_Line](option), order.Lines[0]))
		add(exchange{Format: "PROTOBUF", Schema: file, Message: "Refund", Value: `id: "r-1"`}, as(protobuf.Codec[*shop.Refund](option), &shop.Refund{Id: "r-1"}))
	}
	return all
}

func as[T any](c codec.Codec[T], want T) func(*exchange) {
	return func(e *exchange) {
		topic := e.Topic
		// Under a name of its own, so that Java must read the schema as Wadi words it.
		e.write = func(ctx context.Context) ([]byte, error) {
			return c.Encode(ctx, codec.Field{Topic: topic + "-wadi"}, nil, want)
		}
		e.read = func(ctx context.Context, data []byte) string {
			got, err := c.Decode(ctx, codec.Field{Topic: topic}, data)
			if err != nil {
				return err.Error()
			}
			return cmp.Diff(want, got, protocmp.Transform(), cmp.Comparer(func(a, b *big.Rat) bool { return a.Cmp(b) == 0 }))
		}
	}
}

// A javaRecord is what Java made of an exchange, and the schema as it registered it.
type javaRecord struct {
	Written, Wadis     []byte
	ReadOwn, ReadWadis string
	Definition         string
}

// startGlue returns the context of a set-up whose stand-in the client reaches too.
func startGlue(t *testing.T) (context.Context, *glue.Client) {
	app := wadi.New("formats")
	app.Stage("idle", wadi.Handle(wadi.NewTopic("in", codec.String(), codec.String()), func(context.Context, wadi.Record[string, string]) error { return nil }))
	x := local.Start(t, app, local.WithoutCoordinator())
	endpoint := env.ToMap(x.Environ())["WADI_GLUE_ENDPOINT"]
	if endpoint == "" {
		t.Fatal("there is no stand-in")
	}
	return x.Context(t.Context()), glue.New(glue.Options{BaseEndpoint: &endpoint, Region: "us-east-1"})
}

var defaultRegistry = new("default-registry")

func TestFreshGlueSerializers(t *testing.T) {
	needJava(t)
	ctx, client := startGlue(t)
	all := exchanges()
	for i, e := range all {
		all[i].Endpoint, all[i].Wadis = *client.Options().BaseEndpoint, must(e.write(ctx))
	}
	answers := askJava[javaRecord](t, "glue", all)
	for i, e := range all {
		latest := must(client.GetSchemaVersion(ctx, &glue.GetSchemaVersionInput{
			SchemaId: &types.SchemaId{RegistryName: defaultRegistry, SchemaName: &e.Topic}, SchemaVersionNumber: &types.SchemaVersionNumber{LatestVersion: true},
		}))
		answers[i].Definition, answers[i].Wadis = *latest.SchemaDefinition, e.Wadis
		checkExchange(ctx, t, e, answers[i])
	}
	record("glue", answers)
}

func TestRecordedGlueSerializers(t *testing.T) {
	ctx, client := startGlue(t)
	answers := readRecorded[[]javaRecord]("glue")
	for i, e := range exchanges() {
		// The stand-in gives the same ids again.
		must(client.CreateSchema(ctx, &glue.CreateSchemaInput{
			RegistryId: &types.RegistryId{RegistryName: defaultRegistry}, SchemaName: &e.Topic, DataFormat: types.DataFormat(e.Format), SchemaDefinition: &answers[i].Definition,
		}))
		checkExchange(ctx, t, e, answers[i])
		// An id there follows from the schema's text, so this holds the text to what Java has read too.
		got, want := must(e.write(ctx)), answers[i].Wadis
		if e.Compressed {
			got, want = got[:18], want[:18]
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s %s: Wadi writes %x, and Java has read %x", e.Format, e.Message, got, want)
		}
	}
}

func checkExchange(ctx context.Context, t *testing.T, e exchange, java javaRecord) {
	if diff := e.read(ctx, java.Written); diff != "" {
		t.Errorf("%s %s: Wadi reads Java's bytes wrongly: %s", e.Format, e.Message, diff)
	}
	if java.ReadWadis != java.ReadOwn || java.ReadOwn == "" {
		t.Errorf("%s %s: Java reads Wadi's bytes as %s, and its own as %s", e.Format, e.Message, java.ReadWadis, java.ReadOwn)
	}
	if !bytes.Equal(java.Written[:2], java.Wadis[:2]) || (!e.Compressed && !bytes.Equal(java.Written[18:], java.Wadis[18:])) {
		t.Errorf("%s %s: but for the id, Java's %x should be Wadi's %x", e.Format, e.Message, java.Written, java.Wadis)
	}
}

package avro_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
)

// The record of the Avro specification's section on binary encoding, where {27, "foo"} is 36 06 66 6f 6f.
const specSchema = `{"type":"record","name":"test","fields":[{"name":"a","type":"long"},{"name":"b","type":"string"}]}`

type spec struct {
	A int64  `avro:"a"`
	B string `avro:"b"`
}

var (
	keys, values                 = registrytest.Keys, registrytest.Values
	start, connect, unhex, fails = registrytest.Start, registrytest.Connect, registrytest.Unhex, registrytest.Fails
)

func encodeError[T any](ctx context.Context, schema string, field codec.Field, value T) error {
	_, err := avro.Codec[T](schema).Encode(ctx, field, nil, value)
	return err
}

func decodeError[T any](ctx context.Context, schema string, data []byte) error {
	_, err := avro.Codec[T](schema).Decode(ctx, values, data)
	return err
}

func TestFraming(t *testing.T) {
	fake, ctx := start(t)
	fake.SeedSchema("t-value", 1, 0x01020304, sr.Schema{Schema: specSchema})
	c, want := avro.Codec[spec]("\ufeff"+specSchema+"\r\n"), unhex("00 01020304 36 06 66 6f 6f")
	if got, err := c.Encode(ctx, values, []byte("x"), spec{27, "foo"}); string(got) != "x"+string(want) {
		t.Errorf("encoded as %x, %v", got, err)
	}
	if got, err := c.Decode(ctx, values, want); got != (spec{27, "foo"}) {
		t.Errorf("decoded as %v, %v", got, err)
	}
}

func TestRecordsCostNoRequests(t *testing.T) {
	fake, ctx := start(t)
	var requests atomic.Int64
	fake.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	c := avro.Codec[spec](specSchema)
	rapid.Check(t, func(t *rapid.T) {
		want := spec{rapid.Int64().Draw(t, "a"), rapid.String().Draw(t, "b")}
		field := codec.Field{Topic: "t", Headers: new(codec.Headers)}
		data, _ := c.Encode(ctx, field, nil, want)
		got, err := c.Decode(ctx, field, data)
		clear(data) // What was decoded must not share it.
		if got != want || err != nil {
			t.Fatalf("got %v, %v", got, err)
		}
	})
	if n := requests.Load(); n != 4 {
		t.Errorf("%d requests; want three to register and one to read", n)
	}
}

func TestReadsAWritersSchemaWithReferences(t *testing.T) {
	fake, ctx := start(t)
	fake.SeedSchema("test", 1, 1, sr.Schema{Schema: specSchema})
	fake.SeedSchema("t-value", 1, 2, sr.Schema{
		Schema:     `{"type":"record","name":"outer","fields":[{"name":"dropped","type":"test"},{"name":"kept","type":"test"}]}`,
		References: []sr.SchemaReference{{Name: "test", Subject: "test", Version: 1}},
	})
	type outer struct {
		Kept spec `avro:"kept"`
	}
	c := avro.Codec[outer](`{"type":"record","name":"outer","fields":[{"name":"kept","type":` + specSchema + `}]}`)
	if got, err := c.Decode(ctx, values, unhex("00 00000002 02 00 36 06 66 6f 6f")); got.Kept != (spec{27, "foo"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWhoIsBlamedForReading(t *testing.T) {
	fake, ctx := start(t)
	good := unhex("00 00000001 36 06 66 6f 6f")
	fails(t, decodeError[spec](ctx, specSchema, good), fault.Halt, "the registry that the topic's producers use")

	fake.SeedSchema("t-value", 1, 1, sr.Schema{Schema: specSchema})
	fake.SeedSchema("other", 1, 2, sr.Schema{Schema: `"string"`})
	fake.SeedSchema("proto", 1, 3, sr.Schema{Schema: `syntax = "proto3"; message M {}`, Type: sr.TypeProtobuf})
	for data, text := range map[string]string{
		"":                                "header",
		"PAYLOAD":                         "header",
		"\x00\xff\xff\xff\xffPAYLOAD":     "header",
		"\x00\x00\x00\x00\x09PAYLOAD":     "does not have",
		"\x00\x00\x00\x00\x02\x0ePAYLOAD": "holds string where",
		"\x00\x00\x00\x00\x03PAYLOAD":     "PROTOBUF",
		"\x00\x00\x00\x00\x01\x02PAYLOAD": `in field "b"`,
		string(good) + "PAYLOAD":          "7 bytes follow",
	} {
		fails(t, decodeError[spec](ctx, specSchema, []byte(data)), fault.None, text)
	}
	fails(t, decodeError[struct{ Untagged int }](ctx, specSchema, good), fault.Halt, "cannot hold")
	fails(t, decodeError[spec](ctx, "payment.avsc", good), fault.Halt, "the text of a valid schema")
}

func TestWhoIsBlamedForWriting(t *testing.T) {
	fake, ctx := start(t)
	const enum = `{"type":"enum","name":"e","symbols":["A"]}`
	fails(t, encodeError(ctx, enum, values, "PAYLOAD"), fault.None, "not one that its Avro schema allows")
	fails(t, encodeError(ctx, `{"type":"map","values":`+enum+`}`, values, map[string]string{"PAYLOAD": "PAYLOAD"}), fault.None, "allows")
	fails(t, encodeError(ctx, specSchema, values, struct{ Untagged string }{"PAYLOAD"}), fault.Halt, "does not fit")
	fails(t, encodeError(ctx, `"boolean"`, values, "PAYLOAD"), fault.Halt, "does not fit")

	strict := connect(t, settings.Registry{URL: fake.URL()})
	fails(t, encodeError(strict, `"int"`, values, 1), fault.Halt, `not registered under subject "t-value"`)
	if err := encodeError(strict, specSchema, values, spec{}); err != nil {
		t.Errorf("a registered schema: %v", err)
	}

	for status, class := range map[int]fault.Class{
		http.StatusConflict: fault.Halt, http.StatusUnprocessableEntity: fault.Halt, http.StatusForbidden: fault.Halt,
		http.StatusUnauthorized: fault.Outage, http.StatusTooManyRequests: fault.Outage, http.StatusBadGateway: fault.Outage,
	} {
		fake.ClearInterceptors()
		fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			registers := strings.HasSuffix(r.URL.Path, "/versions")
			if registers {
				w.WriteHeader(status)
			}
			return registers
		})
		fails(t, encodeError(ctx, `"int"`, values, 1), class, "t-value")
	}
}

func TestAFailingRegistryIsAnOutage(t *testing.T) {
	fake, ctx := start(t)
	data := unhex("00 00000001 36 06 66 6f 6f")
	astray := connect(t, settings.Registry{URL: fake.URL() + "/wrong", AutoRegister: true})
	fails(t, decodeError[spec](astray, specSchema, data), fault.Outage, "check WADI_REGISTRY_URL")
	fails(t, encodeError(astray, specSchema, values, spec{}), fault.Outage, "check WADI_REGISTRY_URL")
	fake.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	fails(t, decodeError[spec](ctx, specSchema, data), fault.Outage, "cannot reach")
	fails(t, encodeError(ctx, specSchema, values, spec{}), fault.Outage, "cannot reach")
}

func TestARefusedLoginIsReadAgain(t *testing.T) {
	t.Parallel()
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth("app", "new")
	fake, _ := start(t, srfake.WithAuth(request.Header.Get("Authorization")))
	file := filepath.Join(t.TempDir(), "login.json")
	rotate := func(password string) {
		if err := os.WriteFile(file, fmt.Appendf(nil, `{"username":"app","password":%q}`, password), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rotate("PAYLOAD")
	ctx := connect(t, settings.Registry{URL: fake.URL(), Secret: "file:" + file, AutoRegister: true})
	fails(t, encodeError(ctx, specSchema, values, spec{}), fault.Outage, "check the login in WADI_REGISTRY_SECRET")
	rotate("new")
	time.Sleep(time.Second) // The least time between two reads of a secret.
	if err := encodeError(ctx, specSchema, values, spec{}); err != nil {
		t.Error(err)
	}
}

func TestBadAddresses(t *testing.T) {
	for url, text := range map[string]string{"registry:8081": "https://", "https://app:PAYLOAD@127.0.0.1": "WADI_REGISTRY_SECRET"} {
		_, err := registry.New(settings.Registry{URL: url}, aws.Config{}, nil)
		fails(t, err, fault.Halt, text)
	}
	fails(t, encodeError(connect(t, settings.Registry{}), specSchema, values, spec{}), fault.Halt, "set WADI_REGISTRY_URL")
}

func BenchmarkAvro(b *testing.B) {
	_, ctx := start(b)
	c, value := avro.Codec[spec](specSchema), spec{1234567, strings.Repeat("x", 80)}
	data, err := c.Encode(ctx, values, nil, value)
	b.Run("encode", func(b *testing.B) {
		for err == nil && b.Loop() {
			data, err = c.Encode(ctx, values, data[:0], value)
		}
	})
	b.Run("decode", func(b *testing.B) {
		for err == nil && b.Loop() {
			_, err = c.Decode(ctx, values, data)
		}
	})
	if err != nil {
		b.Fatal(err)
	}
}

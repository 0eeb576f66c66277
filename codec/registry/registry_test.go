package registry_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/glue"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/codec/registry/jsonschema"
	"github.com/wadi-streams/wadi/codec/registry/protobuf"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/settings"
)

var (
	keys, values                 = registrytest.Keys, registrytest.Values
	start, connect, unhex, fails = registrytest.Start, registrytest.Connect, registrytest.Unhex, registrytest.Fails
)

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

func named(name string) string {
	return `{"type": "record", "name": "` + name + `", "fields": [{"name": "id", "type": "string"}]}`
}

func TestIDsInHeaders(t *testing.T) {
	fake, ctx := start(t)
	inHeader, prefixed := protobuf.Codec[*wrapperspb.Int64Value](registry.IDInHeader()), protobuf.Codec[*wrapperspb.Int64Value]()
	for name, field := range map[string]codec.Field{"key": keys, "value": values} {
		header := "__" + name + "_schema_id"
		inherited := codec.Headers{{Key: header, Value: []byte("stale")}, {Key: "trace", Value: []byte("1")}}
		field.Headers = new(inherited)
		data := must(inHeader.Encode(ctx, field, nil, wrapperspb.Int64(7)))
		registered, _ := fake.GetSchema("t-"+name, 1)
		id, _ := field.Headers.Get(header)
		// The message is the third of its file.
		if !bytes.Equal(data, unhex("08 07")) || !bytes.Equal(id, unhex("01"+strings.ReplaceAll(registered.GUID, "-", "")+"02 04")) || len(*field.Headers) != 2 {
			t.Errorf("wrote %x with %q", data, *field.Headers)
		}
		for _, id := range [][]byte{id, unhex("00 00000001 02 04")} {
			field.Headers.Set(header, id)
			if got := must(prefixed.Decode(ctx, field, data)); got.Value != 7 {
				t.Errorf("read %v", got)
			}
		}
		field.Headers = new(inherited)
		fails(t, registrytest.ErrorOf(prefixed.Decode(ctx, field, data)), fault.None, header)

		withPrefix := unhex("00 00000001 02 04 08 07")
		if data := must(prefixed.Encode(ctx, field, nil, wrapperspb.Int64(7))); !bytes.Equal(data, withPrefix) || len(*field.Headers) != 1 || len(inherited) != 2 {
			t.Errorf("wrote %x with %q", data, *field.Headers)
		}
		field.Headers = nil
		if data := must(inHeader.Encode(ctx, field, nil, wrapperspb.Int64(7))); !bytes.Equal(data, withPrefix) {
			t.Errorf("stored %x", data)
		}
	}
}

func TestSubjects(t *testing.T) {
	fake, ctx := start(t)
	must(avro.Codec[Opened](named("shop.Opened"), registry.RecordName()).Encode(ctx, keys, nil, Opened{}))
	must(avro.Codec[Opened](named("shop.Opened"), registry.TopicRecordName()).Encode(ctx, values, nil, Opened{}))
	must(avro.Codec[string](`"string"`, registry.Subject("text")).Encode(ctx, values, nil, ""))
	must(jsonschema.Codec[int](`{"title": "Count"}`, registry.TopicRecordName()).Encode(ctx, values, nil, 0))
	must(protobuf.Codec[*wrapperspb.BoolValue](registry.RecordName()).Encode(ctx, values, nil, nil))
	for _, subject := range []string{"shop.Opened", "t-shop.Opened", "text", "t-Count", "google.protobuf.BoolValue"} {
		if !fake.SubjectExists(subject) {
			t.Errorf("there is no subject %s", subject)
		}
	}
	fails(t, registrytest.ErrorOf(avro.Codec[string](`"string"`, registry.RecordName()).Encode(ctx, values, nil, "")), fault.Halt, "has no name")
	// The topic has no subject, and yet this is its registry.
	fails(t, registrytest.ErrorOf(avro.Codec[Opened](named("shop.Opened"), registry.RecordName()).Decode(ctx, values, unhex("00 00000099 00"))), fault.None, "does not have")
}

func TestOneOfReadsTheTypeThatARecordNames(t *testing.T) {
	type twin Opened
	fake, ctx := start(t)
	for i, name := range []string{"shop.Opened", "bank.Opened", "shop.Closed", "moved.Closed", "shop.Renamed"} {
		fake.SeedSchema(name, 1, i+1, sr.Schema{Schema: named(name)})
	}
	c := registry.OneOf[any](registry.Case(avro.Codec[Opened](named("shop.Opened"))), registry.Case(avro.Codec[twin](named("bank.Opened"))), registry.Case(avro.Codec[Closed](closedSchema)))
	read := func(id int) (any, error) { return c.Decode(ctx, values, unhex(fmt.Sprintf("00 %08x 02 61", id))) }
	var bare []string
	for i, want := range []any{Opened{"a"}, twin{"a"}, Closed{ID: "a"}} {
		if got := must(read(i + 1)); got != want || must(c.Decode(ctx, values, must(c.Encode(ctx, values, nil, got)))) != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
		bare = append(bare, string(must(c.Encode(ctx, codec.Field{Bare: true}, nil, want))))
	}
	if len(slices.Compact(bare)) != 3 || !fake.SubjectExists("t-bank.Opened") {
		t.Errorf("the types share bare bytes, %q, or a subject", bare)
	}
	fails(t, registrytest.ErrorOf(read(4)), fault.None, "none of shop.Closed")
	fails(t, registrytest.ErrorOf(read(5)), fault.None, "none of shop.Opened")
	fails(t, registrytest.ErrorOf(c.Encode(ctx, values, nil, 7)), fault.Halt, "no case for int")
	fails(t, registrytest.ErrorOf(c.Encode(ctx, keys, nil, Opened{})), fault.Halt, "only for values")

	wrappers := registry.OneOf[any](registry.Case(protobuf.Codec[*wrapperspb.Int64Value]()), registry.Case(protobuf.Codec[*wrapperspb.BoolValue]()))
	titled := registry.OneOf[any](registry.Case(jsonschema.Codec[Opened](`{"title": "Opened"}`)), registry.Case(jsonschema.Codec[Closed](`{"title": "Closed"}`)))
	for want, c := range map[any]codec.Codec[any]{wrapperspb.Bool(true): wrappers, Closed{ID: "a"}: titled} {
		if got := must(c.Decode(ctx, values, must(c.Encode(ctx, values, nil, want)))); fmt.Sprintf("%T %[1]v", got) != fmt.Sprintf("%T %[1]v", want) {
			t.Errorf("got %#v", got)
		}
	}
}

func TestMistakesHaltAtTheFirstRecord(t *testing.T) {
	opened := registry.Case(avro.Codec[Opened](openedSchema))
	for text, c := range map[string]codec.Codec[Event]{
		"a case for each type":  registry.OneOf[Event](),
		"in two cases":          registry.OneOf[Event](opened, opened),
		"implements":            registry.OneOf[Event](registry.Case(avro.Codec[string](openedSchema))),
		"needs a codec from":    registry.OneOf[Event](registry.Case(codec.JSON[Opened]())),
		"has no name":           registry.OneOf[Event](registry.Case(jsonschema.Codec[Opened](`{}`))),
		"valid schema":          registry.OneOf[Event](opened, registry.Case(avro.Codec[Closed]("{"))),
		"one format":            registry.OneOf[Event](opened, registry.Case(jsonschema.Codec[Closed](`{"title": "Closed"}`))),
		"one registry":          registry.OneOf[Event](opened, registry.Case(avro.Codec[Closed](closedSchema, glue.Registry()))),
		"no schema ids in":      avro.Codec[Event](openedSchema, glue.Registry(), registry.IDInHeader()),
		`the schema's "aliases`: avro.Codec[Event](openedSchema, registry.Aliases("Old")),
		"only for Avro":         jsonschema.Codec[Event](`{}`, avro.Branch[Opened]("Opened")),
	} {
		fails(t, registrytest.ErrorOf(c.Encode(t.Context(), values, nil, Opened{})), fault.Halt, text)
		fails(t, registrytest.ErrorOf(c.Decode(t.Context(), values, nil)), fault.Halt, text)
	}
}

func TestReferencesAreRegisteredFirst(t *testing.T) {
	fake, ctx := start(t)
	want := Closed{"a", "sold"}
	data := must(changes.Encode(ctx, values, nil, want))
	union, _ := fake.GetSchema("t-value", 1)
	if got := fmt.Sprint(union.References); got != "[{shop.Opened shop.Opened 1} {shop.Closed closed 1}]" {
		t.Errorf("the references are %s", got)
	}
	if got := must(changes.Decode(ctx, values, data)); got != want {
		t.Errorf("got %#v", got)
	}
	// A reader of one type takes that branch of the union.
	if got := must(avro.Codec[Closed](closedSchema).Decode(ctx, values, data)); got != want {
		t.Errorf("got %#v", got)
	}
	fails(t, registrytest.ErrorOf(avro.Codec[Opened](openedSchema).Decode(ctx, values, data)), fault.None, "holds shop.Closed")
	// So does a reader of several.
	if got, err := events.Decode(ctx, values, data); got != want {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestBareBytesAndSpellingsNeedNoRegistry(t *testing.T) {
	ctx := connect(t, settings.Registry{})
	headers := codec.Headers{{Key: "__key_schema_id", Value: unhex("00 00000001")}}
	bare := codec.Field{Topic: "t", IsKey: true, Bare: true, Headers: new(headers)}
	text, object := avro.Codec[string](`"string"`, registry.IDInHeader()), jsonschema.Codec[map[string]int](`{}`)
	for want, got := range map[string][]byte{
		"\x02a":         must(text.Encode(ctx, bare, nil, "a")),
		`{"a":1,"b":2}`: must(object.Encode(ctx, bare, nil, map[string]int{"b": 2, "a": 1})),
		"\x08\x07":      must(protobuf.Codec[*wrapperspb.Int64Value](glue.Compressed()).Encode(ctx, bare, nil, wrapperspb.Int64(7))),
	} {
		if string(got) != want || len(*bare.Headers) != 1 {
			t.Errorf("got %q and %q, want %q", got, *bare.Headers, want)
		}
	}

	spell := func(c any, field codec.Field, data string) codec.Spelling {
		return c.(codec.Speller).Spelling(field, []byte(data))
	}
	const one, two = "\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x02"
	for _, c := range []struct {
		a, b  codec.Spelling
		alike bool
	}{
		{spell(text, keys, one+"\x02a"), spell(text, keys, one+"\x04bc"), true},
		{spell(text, keys, one+"\x02a"), spell(text, keys, two+"\x02a"), false},
		{spell(text, keys, one+"\x02a"), spell(text, bare, "\x02a"), false},
		{spell(object, keys, one+`{"a":1}`), spell(object, keys, one+`{"a":22}`), true},
		{spell(object, keys, one+`{"a":1}`), spell(object, keys, one+`{"a": 1}`), false},
		{spell(object, keys, one+`{"a":1}`), spell(object, keys, two+`{"a":1}`), false},
	} {
		if c.a.Shape != c.b.Shape || (c.a.Style == c.b.Style) != c.alike {
			t.Errorf("%+v", c)
		}
	}
}

func TestAnUnknownIDIsTriedAgainForAWhile(t *testing.T) {
	t.Parallel()
	const wait = 300 * time.Millisecond
	fake, _ := start(t)
	fake.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `"string"`})
	ctx, c := connect(t, settings.Registry{URL: fake.URL(), Wait: wait}), avro.Codec[string](`"string"`)
	late, never := unhex("00 00000002 02 61"), unhex("01 0123456789abcdef0123456789abcdef 02 61")
	fails(t, registrytest.ErrorOf(c.Decode(ctx, values, late)), fault.Outage, "does not have yet")
	fails(t, registrytest.ErrorOf(c.Decode(ctx, values, never)), fault.Outage, "01234567-89ab-cdef-0123-456789abcdef")
	fake.SeedSchema("t-value", 2, 2, sr.Schema{Schema: `{"type": "string"}`})
	time.Sleep(wait)
	if got, err := c.Decode(ctx, values, late); got != "a" {
		t.Errorf("got %q, %v", got, err)
	}
	fails(t, registrytest.ErrorOf(c.Decode(ctx, values, never)), fault.None, "does not have")
}

func TestAPrivateCA(t *testing.T) {
	t.Parallel()
	fake, _ := start(t)
	server := httptest.NewUnstartedServer(fake.Handler())
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	file, c := filepath.Join(t.TempDir(), "ca.pem"), avro.Codec[string](`"string"`)
	fails(t, registrytest.ErrorOf(c.Encode(connect(t, settings.Registry{URL: server.URL}), values, nil, "")), fault.Outage, "WADI_REGISTRY_CA_SECRET")

	must(0, os.WriteFile(file, []byte("PAYLOAD"), 0o600))
	ctx := connect(t, settings.Registry{URL: server.URL, CASecret: "file:" + file, AutoRegister: true})
	fails(t, registrytest.ErrorOf(c.Encode(ctx, values, nil, "")), fault.Outage, "plain PEM")
	must(0, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	time.Sleep(time.Second) // The least time between two reads of a secret.
	if _, err := c.Encode(ctx, values, nil, ""); err != nil {
		t.Error(err)
	}
}

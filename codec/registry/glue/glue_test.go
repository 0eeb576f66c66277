package glue_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/caarlos0/env/v11"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/codec/registry/glue"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/internal/fault"
	internal "github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
	"github.com/wadi-streams/wadi/local"
)

var keys, values, connect, fails = registrytest.Keys, registrytest.Values, registrytest.Connect, registrytest.Fails

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

const paymentSchema = `{"type": "record", "name": "Payment", "fields": [{"name": "cents", "type": "long"}]}`

type Payment struct {
	Cents int64 `avro:"cents"`
}

var payments = wadi.NewTopic("payments", codec.String(), avro.Codec[Payment](paymentSchema, glue.Registry()))

func app() *wadi.App {
	app := wadi.New("glue")
	copies := wadi.NewTopic("copies", codec.String(), avro.Codec[Payment](paymentSchema, glue.Compressed()))
	app.Stage("copy", wadi.Uses(copies), wadi.Handle(payments, func(ctx context.Context, r wadi.Record[string, Payment]) error {
		return copies.Send(ctx, r.Key, r.Value)
	}))
	return app
}

func TestADriverHasAStandIn(t *testing.T) {
	driver := local.Drive(t, app())
	local.Send(driver, payments, "a", Payment{5})
	got := local.Read(driver, wadi.NewTopic("copies", codec.String(), avro.Codec[Payment](paymentSchema, glue.Registry())))
	if len(got) != 1 || got[0].Value != (Payment{5}) {
		t.Errorf("got %v", got)
	}
}

// standIn returns the settings of an empty stand-in, in which the operations in refusals fail with the given codes.
func standIn(t *testing.T) (s settings.Registry, refusals *sync.Map) {
	endpoint := must(url.Parse(env.ToMap(local.Start(t, app(), local.WithoutCoordinator()).Environ())["WADI_GLUE_ENDPOINT"]))
	refusals = new(sync.Map)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code, refused := refusals.Load(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.")); refused {
			http.Error(w, fmt.Sprintf(`{"__type": %q, "Message": "No."}`, code), http.StatusBadRequest)
			return
		}
		httputil.NewSingleHostReverseProxy(endpoint).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return settings.Registry{Glue: "shop", GlueEndpoint: server.URL, AutoRegister: true}, refusals
}

func TestVersions(t *testing.T) {
	s, _ := standIn(t)
	ctx := connect(t, s)
	narrow, wide := avro.Codec[int64](`"int"`, glue.Registry()), avro.Codec[int64](`"long"`, glue.Registry())
	old, recent := must(narrow.Encode(ctx, values, nil, 7)), must(wide.Encode(ctx, values, nil, 7))
	if bytes.Equal(old, recent) || must(wide.Decode(ctx, values, old)) != 7 {
		t.Errorf("wrote %x and %x", old, recent)
	}
	for range 2 {
		fails(t, registrytest.ErrorOf(avro.Codec[string](`"string"`, glue.Registry()).Encode(ctx, values, nil, "")), fault.Halt, `incompatible with Glue's schema "t"`)
	}
	s.AutoRegister = false
	strict := connect(t, s)
	if again := must(wide.Encode(strict, values, nil, 7)); !bytes.Equal(again, recent) {
		t.Errorf("wrote %x and then %x", recent, again)
	}
	fails(t, registrytest.ErrorOf(wide.Encode(strict, codec.Field{Topic: "u"}, nil, 7)), fault.Halt, "not registered")
}

func TestSandboxesThatStartTogetherAgree(t *testing.T) {
	s, _ := standIn(t)
	c, written := avro.Codec[int64](`"long"`, glue.Registry()), make([][]byte, 8)
	var sandboxes sync.WaitGroup
	for i := range written {
		sandboxes.Go(func() { written[i], _ = c.Encode(connect(t, s), values, nil, 7) })
	}
	sandboxes.Wait()
	for _, data := range written {
		if data == nil || !bytes.Equal(data, written[0]) {
			t.Fatalf("they wrote %x", written)
		}
	}
}

func TestAnEqualKeyHasEqualBytesInEveryTopic(t *testing.T) {
	s, _ := standIn(t)
	ctx := connect(t, s)
	plain, compressed := avro.Codec[string](`"string"`, glue.Registry()), avro.Codec[string](`"string"`, glue.Compressed())
	key := must(plain.Encode(ctx, keys, nil, "a"))
	if other := must(compressed.Encode(ctx, codec.Field{Topic: "u", IsKey: true}, nil, "a")); !bytes.Equal(key, other) {
		t.Errorf("wrote %x and %x", key, other)
	}
	named := must(avro.Codec[string](`"string"`, glue.Registry(), registry.Subject("names")).Encode(ctx, keys, nil, "a"))
	spelling := func(data []byte) codec.Spelling { return plain.(codec.Speller).Spelling(keys, data) }
	if spelling(key) != spelling(must(plain.Encode(ctx, keys, nil, "bc"))) || spelling(key) == spelling(named) || spelling(key) == spelling(deflated(key, key[18:])) {
		t.Error("the spelling does not follow the id and the compression")
	}
}

// deflated returns a record with another's id, and a payload that the standard library has compressed.
func deflated(other, payload []byte) []byte {
	record := bytes.NewBuffer(append([]byte{3, 5}, other[2:18]...))
	writer := must(zlib.NewWriterLevel(record, zlib.BestSpeed))
	must(writer.Write(payload))
	must(0, writer.Close())
	return record.Bytes()
}

func TestReferencesAreWrittenOut(t *testing.T) {
	s, _ := standIn(t)
	ctx := connect(t, s)
	list := avro.Codec[[]Payment](`{"type": "array", "items": "Payment"}`, glue.Registry(), registry.References(registry.Reference{Name: "Payment", Schema: paymentSchema}))
	if got := must(list.Decode(ctx, values, must(list.Encode(ctx, values, nil, []Payment{{5}})))); len(got) != 1 || got[0].Cents != 5 {
		t.Errorf("got %v", got)
	}
}

func TestBadBytesAreTheRecordsFault(t *testing.T) {
	s, _ := standIn(t)
	ctx, c := connect(t, s), avro.Codec[[]byte](`"bytes"`, glue.Compressed())
	good := must(c.Encode(ctx, values, []byte("kept"), []byte("PAYLOAD")))[4:]
	unknown := append([]byte{3, 0}, bytes.Repeat([]byte{1}, 17)...)
	for data, text := range map[string]string{
		"\x00\x00\x00\x00\x01PAYLOAD":                    "expects AWS Glue's",
		"\x03\x07" + string(good[2:]):                    "compression",
		string(good[:18]) + "PAYLOAD":                    "not valid zlib",
		string(good[:len(good)-1]):                       "not valid zlib",
		string(good) + "PAYLOAD":                         "not valid zlib",
		string(deflated(good, make([]byte, 33e6+1<<20))): "32 MiB",
		string(unknown):                                  "does not have",
	} {
		fails(t, registrytest.ErrorOf(c.Decode(ctx, values, []byte(data))), fault.None, text)
		if got := must(c.Decode(ctx, values, good)); string(got) != "PAYLOAD" {
			t.Errorf("then it read %q", got)
		}
	}
	fails(t, registrytest.ErrorOf(c.Encode(ctx, values, nil, make([]byte, 32<<20))), fault.None, "32 MiB")
	fails(t, registrytest.ErrorOf(c.Decode(ctx, codec.Field{Topic: "elsewhere"}, unknown)), fault.Halt, "account and Region")
	fails(t, registrytest.ErrorOf(avro.Codec[[]byte](`"bytes"`).Decode(ctx, values, good)), fault.None, "glue.Registry")
}

func TestWhoIsBlamedForARefusal(t *testing.T) {
	s, refusals := standIn(t)
	c := avro.Codec[int64](`"long"`, glue.Registry())
	write := func(ctx context.Context) error { return registrytest.ErrorOf(c.Encode(ctx, values, nil, 7)) }
	read := func(ctx context.Context) error {
		return registrytest.ErrorOf(c.Decode(ctx, values, append([]byte{3, 0}, bytes.Repeat([]byte{1}, 17)...)))
	}
	for _, c := range []struct {
		operation, code string
		try             func(context.Context) error
		class           fault.Class
		text            string
	}{
		{"GetSchemaByDefinition", "ThrottlingException", write, fault.Outage, "Throttling"},
		{"GetSchemaByDefinition", "AccessDeniedException", write, fault.Outage, "Registry.GlueSchemas"},
		{"RegisterSchemaVersion", "AccessDeniedException", write, fault.Halt, "Registry.GlueSchemas"},
		{"CreateSchema", "EntityNotFoundException", write, fault.Halt, `no registry "shop"`},
		{"CreateSchema", "InvalidInputException", write, fault.Halt, "will not take"},
		{"CreateSchema", "ResourceNumberLimitExceededException", write, fault.Halt, "will not take"},
		{"GetSchemaVersion", "InternalServiceException", read, fault.Outage, "GetSchemaVersion"},
		{"GetSchemaVersion", "AccessDeniedException", internal.PingGlue, fault.Outage, "Registry.Glue"},
		{"GetRegistry", "EntityNotFoundException", internal.PingGlue, fault.Halt, "create it"},
	} {
		refusals.Clear()
		refusals.Store(c.operation, c.code)
		fails(t, c.try(connect(t, s)), c.class, c.text)
	}
	s.Glue = ""
	fails(t, write(connect(t, s)), fault.Halt, "WADI_GLUE_REGISTRY")
}

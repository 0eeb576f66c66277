package jsonschema_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/codec/registry/jsonschema"
	"github.com/wadi-streams/wadi/internal/fault"
)

const schema = `{"title": "Payment", "type": "object", "required": ["cents"], "additionalProperties": {"type": "string"},
	"properties": {"cents": {"type": "integer", "minimum": 0}, "note": {"enum": ["tip", "fee"]}}}`

type payment struct {
	Cents int64   `json:"cents"`
	Note  *string `json:"note,omitempty"`
}

var values, start, fails = registrytest.Values, registrytest.Start, registrytest.Fails

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

func framed(id byte, payload string) []byte { return append([]byte{0, 0, 0, 0, id}, payload...) }

func TestFraming(t *testing.T) {
	fake, ctx := start(t)
	c := jsonschema.Codec[payment]("\ufeff" + schema + "\r\n")
	data := must(c.Encode(ctx, values, nil, payment{Cents: 7}))
	if registered, _ := fake.GetSchema("t-value", 1); string(data) != string(framed(1, `{"cents":7}`)) || registered.Type != sr.TypeJSON {
		t.Errorf("wrote %q with %v", data, registered)
	}
	if got := must(c.Decode(ctx, values, framed(1, ` { "note": "tip", "cents": 7, "new": "" } `))); got.Cents != 7 || *got.Note != "tip" {
		t.Errorf("read %v", got)
	}
	fails(t, registrytest.ErrorOf(c.Encode(ctx, values, nil, payment{7, new("PAYLOAD")})), fault.None, "#/properties/note/enum")
}

func TestWhatWouldReadAsAnotherValueIsABadRecord(t *testing.T) {
	fake, ctx := start(t)
	for i, text := range []string{schema, `{"title": "Refund"}`, `true`} {
		fake.SeedSchema("s", i+1, i+1, sr.Schema{Type: sr.TypeJSON, Schema: text})
	}
	c := jsonschema.Codec[payment](schema)
	for payload, text := range map[string]string{
		`{}`:                                 `lacks ["cents"]`,
		`null`:                               "#/type",
		`{"cents": null}`:                    "#/properties/cents/type",
		`{"cents": 1.5}`:                     "#/properties/cents/type",
		`{"cents": -1}`:                      "minimum",
		`{"cents": 1e30}`:                    `"cents" does not fit`,
		`{"cents": 1e999999999}`:             "number",
		`{"cents": 1, "PAYLOAD": 1}`:         "#/additionalProperties/type",
		`{"cents": 1} PAYLOAD`:               "not valid JSON",
		strings.Repeat(`{"cents":`, 1e5):     "not valid JSON",
		`{"cents": 1, "note": "\xffPAYLOAD"`: "not valid JSON",
	} {
		fails(t, registrytest.ErrorOf(c.Decode(ctx, values, framed(1, payload))), fault.None, text)
	}
	fails(t, registrytest.ErrorOf(c.Decode(ctx, values, framed(2, `{"cents": 7}`))), fault.None, `its title is "Refund"`)
	for id, reader := range map[byte]codec.Codec[payment]{2: jsonschema.Codec[payment](schema, registry.Aliases("Refund")), 3: c} {
		if got, err := reader.Decode(ctx, values, framed(id, `{"cents": 7}`)); got.Cents != 7 {
			t.Errorf("schema %d: got %v, %v", id, got, err)
		}
	}
}

func TestAGoTypeMustHoldWhatTheSchemaAllows(t *testing.T) {
	type order struct {
		ID    string    `json:"id"`
		Lines []payment `json:"lines"`
		Next  *order    `json:"next"`
	}
	const id = `"id": {"type": "string"}`
	for text, want := range map[string]string{
		`{"type": "object", "required": ["id"], "properties": {` + id + `, "next": {"oneOf": [{"type": "null"}, {"$ref": "#"}]}, "lines": {"items": ` + schema + `}}}`: "",
		`{"properties": {` + id + `}}`:                                                      `property "id" may be null or left out`,
		`{"required": ["id"], "properties": {"id": {"type": ["string", "null"]}}}`:          `property "id" may be null`,
		`{"anyOf": [{"required": ["id"], "properties": {` + id + `}}, {"type": "object"}]}`: `property "id" may be null`,
		`{"properties": {"lines": {"items": {"type": ["object", "null"]}}}}`:                "each item",
		`{"properties": {"next": {"allOf": [{"properties": {"why": {}}}]}}}`:                `would lose property "why"`,
	} {
		_, err := jsonschema.Codec[order](text).Encode(t.Context(), codec.Field{Bare: true}, nil, order{})
		if want != "" {
			fails(t, err, fault.Halt, want)
		} else if err != nil {
			t.Error(err)
		}
	}
	fake, ctx := start(t)
	fake.SeedSchema("s", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: `{}`})
	fails(t, registrytest.ErrorOf(jsonschema.Codec[int](`{}`).Decode(ctx, values, framed(1, " null"))), fault.None, "it is null")
}

func TestUntypedNumbersPassThrough(t *testing.T) {
	fake, ctx := start(t)
	fake.SeedSchema("t-value", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: `{}`})
	c, data := jsonschema.Codec[map[string]any](`{}`), framed(1, `{"id":9007199254740993,"price":1.10}`)
	value := must(c.Decode(ctx, values, data))
	if again := must(c.Encode(ctx, values, nil, value)); string(again) != string(data) || value["price"] != json.Number("1.10") {
		t.Errorf("got %v, and then %q", value, again)
	}
	fails(t, registrytest.ErrorOf(c.Decode(ctx, values, framed(1, `"PAYLOAD"`))), fault.None, "does not fit")
}

func TestReferencesAreOnlyThoseGiven(t *testing.T) {
	fake, ctx := start(t)
	for _, name := range []string{"money.json", "../common/money.json", "https://example.com/money.json"} {
		fake.Reset()
		c := jsonschema.Codec[map[string]int](`{"properties": {"total": {"$ref": "`+name+`"}}}`, registry.References(registry.Reference{
			Name: name, Subject: "money", Schema: `{"$ref": "cents.json#/definitions/cents"}`,
			References: []registry.Reference{{Name: "cents.json", Schema: `{"definitions": {"cents": {"minimum": 0}}}`}},
		}))
		fails(t, registrytest.ErrorOf(c.Encode(ctx, values, nil, map[string]int{"total": -1})), fault.None, "cents/minimum")
		if money, _ := fake.GetSchema("money", 1); money.Type != sr.TypeJSON || len(money.References) != 1 {
			t.Errorf("%s is registered as %v", name, money)
		}
	}
	file := filepath.Join(t.TempDir(), "local.json")
	must(0, os.WriteFile(file, []byte("{}"), 0o600))
	for _, text := range []string{`{"$ref": "file://` + file + `"}`, `{"type": "whole"}`, "payment.json"} {
		fails(t, registrytest.ErrorOf(jsonschema.Codec[int](text).Encode(ctx, values, nil, 1)), fault.Halt, "valid JSON Schema")
	}
}

func BenchmarkJSONSchema(b *testing.B) {
	_, ctx := start(b)
	c, value := jsonschema.Codec[payment](schema), payment{1234567, new("tip")}
	data := must(c.Encode(ctx, values, nil, value))
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			data = must(c.Encode(ctx, values, data[:0], value))
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			must(c.Decode(ctx, values, data))
		}
	})
}

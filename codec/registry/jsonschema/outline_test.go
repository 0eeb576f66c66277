package jsonschema

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/internal/registry"
)

func TestAnOutlinePassesOnlyWhatTheLibraryDoes(t *testing.T) {
	name, kind := rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"null", "boolean", "integer", "number", "string", "array", "object"})
	var schemas func(depth int) *rapid.Generator[any]
	schemas = func(depth int) *rapid.Generator[any] {
		if depth == 0 {
			return rapid.Bool().AsAny()
		}
		keywords := map[string]*rapid.Generator[any]{
			"type": rapid.SliceOfNDistinct(kind, 1, 6, rapid.ID).AsAny(), "required": rapid.SliceOfNDistinct(name, 0, 2, rapid.ID).AsAny(),
			"properties": rapid.MapOf(name, schemas(depth-1)).AsAny(), "items": schemas(depth - 1), "additionalProperties": schemas(depth - 1),
			"minimum": rapid.Just[any](1),
		}
		chosen := rapid.SliceOfN(rapid.SampledFrom([]string{"type", "properties", "required", "items", "additionalProperties", "minimum"}), 0, 3)
		return rapid.Custom(func(t *rapid.T) any {
			schema := map[string]any{}
			for _, keyword := range chosen.Draw(t, "keywords") {
				schema[keyword] = keywords[keyword].Draw(t, keyword)
			}
			return schema
		})
	}
	scalars := []string{"null", "true", "false", "0", "-7", "1.0", "1.5", "2E1", `"\\\"}"`, "[]", " { } ", "{"}
	var documents []string
	for _, form := range []string{"V", " [ V , 1 ]", `{"a":V}`, "{\"b\" :\n1, \"a\": V}", `{"\u0061": V}`, `{"a": V, "a": 1}`, `{"c": [{"b": V}]}`} {
		for _, scalar := range scalars {
			documents = append(documents, strings.Replace(form, "V", scalar, 1))
		}
	}
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		text, _ := json.Marshal(schemas(3).Draw(t, "schema"))
		r, err := compile(registry.Schema{Text: string(text)})
		if err != nil {
			t.Fatal(err)
		}
		for _, document := range documents {
			if !r.outline.passes([]byte(document)) {
				continue
			}
			passed++
			if err := (rules{schema: r.schema}).check([]byte(document)); err != nil {
				t.Fatalf("%s passes %s, but %v", text, document, err)
			}
		}
	})
	if passed == 0 {
		t.Error("no document passed")
	}
}

package jsonschema_test

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry/jsonschema"
	"github.com/wadi-streams/wadi/internal/fault"
)

func TestAPropertyInAnotherLetterCaseIsAnotherProperty(t *testing.T) {
	type order struct {
		Lines []payment         `json:"lines"`
		Notes map[string]string `json:"notes"`
	}
	const text = `{"properties": {"lines": {"items": ` + schema + `}, "notes": {"additionalProperties": {"type": "string"}}}}`
	fake, ctx := start(t)
	fake.SeedSchema("s", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: text})
	want := order{[]payment{{Cents: 1<<53 + 1}}, map[string]string{"Cents": "kept"}}
	for _, name := range []string{"Note", `\u004eote`} {
		data := framed(1, `{"lines": [{"cents": 9007199254740993, "`+name+`" : "unchecked"}], "notes": {"Cents": "kept"}}`)
		if got, err := jsonschema.Codec[order](text).Decode(ctx, values, data); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func mistakeOf[T any](t *testing.T, property string) error {
	type holder struct {
		V T `json:"v"`
	}
	_, err := jsonschema.Codec[holder](`{"properties": {"v": `+property+`}}`).Encode(t.Context(), codec.Field{Bare: true}, nil, holder{})
	return err
}

func TestAGoTypeMustGiveBackWhatItWasGiven(t *testing.T) {
	fails(t, mistakeOf[*float32](t, `{"type": ["number", "null"]}`), fault.Halt, `"v": a float32 would round`)
	fails(t, mistakeOf[*float64](t, `{"type": ["integer", "null"]}`), fault.Halt, "use an int64")
	fails(t, mistakeOf[*string](t, `{"type": "string"}`), fault.Halt, `json:"v,omitzero"`)
	if err := mistakeOf[*float64](t, `{"type": ["number", "null"]}`); err != nil {
		t.Error(err)
	}
}

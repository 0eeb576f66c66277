// Package jsonschema is the codec for JSON whose JSON Schema is in a schema registry.
package jsonschema

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/registry"
)

// Codec returns a codec that encodes T as encoding/json does, and holds all that it writes and reads to the
// given schema. A record whose own schema has another title is refused. A number in an interface is a [json.Number].
// A struct needs a field for each of the schema's properties, and one that can be nil for each that may be null or left out.
// The options are those of the packages registry and glue.
func Codec[T any](schema string, options ...registry.Option) codec.Codec[T] {
	return registry.NewCodec("jsonschema", options, func(o registry.Options) (registry.Format[T], registry.Schema, error) {
		own := registry.Schema{Type: sr.TypeJSON, Text: registry.Tidy(schema), References: o.References}
		own.Name = titleOf(own)
		rules, err := compile(own)
		if err != nil {
			return nil, own, fmt.Errorf("give it the text of a valid JSON Schema, and of each that it refers to: %w", err)
		}
		fits := fitting{}
		if err := fits.check(fit{goType: reflect.TypeFor[T](), schema: rules.schema}); err != nil {
			return nil, own, err
		}
		return &format[T]{
			json: codec.JSON[T](), rules: rules, title: own.Name, aliases: o.Aliases, namesakes: namesakesOf(fits),
			untyped: holdsInterface(reflect.TypeFor[T](), map[reflect.Type]bool{}),
		}, own, nil
	})
}

type format[T any] struct {
	json      codec.Codec[T]
	rules     rules
	title     string
	aliases   []string
	namesakes namesakes
	// untyped is set if a number may be decoded into an interface, where a float64 would round it.
	untyped bool
}

func titleOf(schema registry.Schema) string {
	var keywords map[string]any
	_ = json.Unmarshal([]byte(schema.Text), &keywords) // A schema may be a boolean, which has no title.
	title, _ := keywords["title"].(string)
	return title
}

func (f *format[T]) Append(field codec.Field, buf []byte, value T) ([]byte, error) {
	start := len(buf)
	buf, err := f.json.Encode(context.Background(), field, buf, value)
	if err != nil || field.Bare {
		return buf, err
	}
	if err := f.rules.check(buf[start:]); err != nil {
		return nil, fmt.Errorf("the value is not one that its JSON Schema allows: %w", err)
	}
	return buf, nil
}

// Spelling implements [codec.Speller].
func (f *format[T]) Spelling(field codec.Field, payload []byte) codec.Spelling {
	return f.json.(codec.Speller).Spelling(field, payload)
}

func (f *format[T]) Reader(writer registry.Schema) (registry.Read[T], registry.Fit, error) {
	switch title := titleOf(writer); {
	case title == f.title || slices.Contains(f.aliases, title):
		return f.read, registry.ExactFit, nil
	case title == "" || f.title == "":
		return f.read, registry.LooseFit, nil
	default:
		return nil, registry.NoFit, fmt.Errorf("its title is %q and not %q: if they are the same type, say so with registry.Aliases", title, f.title)
	}
}

func (f *format[T]) read(field codec.Field, payload []byte) (value T, err error) {
	if err := f.rules.check(payload); err != nil {
		return value, fmt.Errorf("it is not one that the app's JSON Schema allows: %w", err)
	}
	if !canBeNil(reflect.TypeFor[T]()) && string(bytes.TrimSpace(payload)) == "null" {
		return value, fmt.Errorf("it is null, which a %v cannot hold", reflect.TypeFor[T]())
	}
	if payload, err = f.namesakes.dropFrom(payload, reflect.TypeFor[T]()); err != nil {
		return value, err
	}
	if f.untyped {
		return f.readNumbers(payload)
	}
	return f.json.Decode(context.Background(), field, payload)
}

func (f *format[T]) readNumbers(payload []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if decoder.Decode(&value) == nil {
		return value, nil
	}
	// The plain codec tells why without quoting the payload.
	_, err = f.json.Decode(context.Background(), codec.Field{}, payload)
	return value, errors.Join(fmt.Errorf("it does not fit %v", reflect.TypeFor[T]()), err)
}

func holdsInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsInterface(t.Elem(), seen)
	case reflect.Struct:
		return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.IsExported() && holdsInterface(f.Type, seen) })
	}
	return t.Kind() == reflect.Interface
}

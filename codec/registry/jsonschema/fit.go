package jsonschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A fitting checks that a Go type can hold what a schema allows. encoding/json would drop
// a property that has no field, and give a zero for a null or for a property that is left out.
type fitting map[fit]bool

type fit struct {
	goType reflect.Type
	schema *jsonschema.Schema
	// oneOfSeveral is set if a value may follow another schema instead, and so lack what this one requires.
	oneOfSeveral bool
}

func canBeNil(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind())
}

func allowsNull(s *jsonschema.Schema) bool { return s.Validate(nil) == nil }

func (seen fitting) check(f fit) error {
	for f.goType.Kind() == reflect.Pointer {
		f.goType = f.goType.Elem()
	}
	// A type that decodes itself knows best.
	if f.schema == nil || seen[f] || reflect.PointerTo(f.goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	seen[f] = true
	var err error
	for _, part := range append([]*jsonschema.Schema{f.schema.Ref}, f.schema.AllOf...) {
		err = cmp.Or(err, seen.check(fit{f.goType, part, f.oneOfSeveral}))
	}
	options := slices.DeleteFunc(slices.Concat(f.schema.OneOf, f.schema.AnyOf), func(s *jsonschema.Schema) bool {
		return s.Types != nil && slices.Equal(s.Types.ToStrings(), []string{"null"})
	})
	for _, option := range options {
		err = cmp.Or(err, seen.check(fit{f.goType, option, f.oneOfSeveral || len(options) > 1}))
	}
	switch f.goType.Kind() {
	case reflect.Float32:
		return errors.New("a float32 would round a number: use a float64")
	case reflect.Float64:
		if f.schema.Types != nil && slices.Contains(f.schema.Types.ToStrings(), "integer") && !slices.Contains(f.schema.Types.ToStrings(), "number") {
			return errors.New("a float64 would round a large integer: use an int64")
		}
	case reflect.Struct:
		return cmp.Or(err, seen.fields(f))
	case reflect.Slice, reflect.Array:
		items, _ := f.schema.Items.(*jsonschema.Schema)
		return cmp.Or(err, seen.part("each item of "+f.goType.String(), f.goType.Elem(), cmp.Or(items, f.schema.Items2020), false))
	case reflect.Map:
		values, _ := f.schema.AdditionalProperties.(*jsonschema.Schema)
		return cmp.Or(err, seen.part("each value of "+f.goType.String(), f.goType.Elem(), values, false))
	}
	return err
}

func (seen fitting) fields(f fit) error {
	for _, name := range slices.Sorted(maps.Keys(f.schema.Properties)) {
		field, found := fieldNamed(f.goType, name)
		if !found {
			return fmt.Errorf("%v would lose property %q: give it a field tagged `json:%[2]q`, or take that out of the schema", f.goType, name)
		}
		property, optional := f.schema.Properties[name], !slices.Contains(f.schema.Required, name)
		if err := seen.part(fmt.Sprintf("property %q", name), field.Type, property, optional || f.oneOfSeveral); err != nil {
			return err
		}
		if optional && !allowsNull(property) && !strings.Contains(field.Tag.Get("json"), ",omit") {
			return fmt.Errorf("%v would write a null, which the schema forbids, where property %q is left out: tag its field `json:\"%[2]s,omitzero\"`", f.goType, name)
		}
	}
	return nil
}

// fieldNamed returns the field of a struct that has just that name in JSON.
func fieldNamed(t reflect.Type, name string) (reflect.StructField, bool) {
	for _, field := range reflect.VisibleFields(t) {
		if tagged, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && cmp.Or(tagged, field.Name) == name {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

func (seen fitting) part(what string, goType reflect.Type, schema *jsonschema.Schema, optional bool) error {
	if schema != nil && !canBeNil(goType) && (optional || allowsNull(schema)) {
		return fmt.Errorf("%s may be null or left out, which a %v would read as its zero: use a pointer, or have the schema require it and give its type", what, goType)
	}
	if err := seen.check(fit{goType: goType, schema: schema}); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

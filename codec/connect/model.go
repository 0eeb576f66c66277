package connect

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A class is a group of Go types that are converted alike.
type class int

const (
	unsupported class = iota
	boolClass
	intClass
	floatClass
	stringClass
	// textClass has MarshalText and UnmarshalText.
	textClass
	bytesClass
	decimalClass
	timeClass
	durationClass
	pointerClass
	sliceClass
	mapClass
	structClass
)

// A model is a Go type at its place in the app's type, with the schema that it is written in.
type model struct {
	place
	goType    reflect.Type
	class     class
	schema    schema
	key, elem *model
	fields    []fieldModel
}

type fieldModel struct {
	*model
	name   string
	index  []int
	orZero bool
}

func classOf(t reflect.Type) class {
	switch {
	case t == decimalType:
		return decimalClass
	case t == reflect.TypeFor[time.Time]():
		return timeClass
	case t == reflect.TypeFor[time.Duration]():
		return durationClass
	case implements[encoding.TextMarshaler](t) && implements[encoding.TextUnmarshaler](t):
		return textClass
	case implements[encoding.TextMarshaler](t), implements[encoding.TextUnmarshaler](t), implements[json.Marshaler](t), implements[json.Unmarshaler](t):
		return unsupported // To pass its methods over would give its values another meaning.
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return bytesClass
	}
	return kinds[t.Kind()].class
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// kinds has each kind's class, and a Connect type that holds all its values. None holds a uint64, which is written as a Decimal.
var kinds = map[reflect.Kind]struct {
	class class
	wire  string
}{
	reflect.Bool: {boolClass, "boolean"}, reflect.String: {stringClass, "string"},
	reflect.Float32: {floatClass, "float"}, reflect.Float64: {floatClass, "double"},
	reflect.Int8: {intClass, "int8"}, reflect.Int16: {intClass, "int16"}, reflect.Int32: {intClass, "int32"},
	reflect.Int64: {intClass, "int64"}, reflect.Int: {intClass, "int64"},
	reflect.Uint8: {intClass, "int16"}, reflect.Uint16: {intClass, "int32"}, reflect.Uint32: {intClass, "int64"},
	reflect.Uint64: {intClass, ""}, reflect.Uint: {intClass, ""},
	reflect.Pointer: {pointerClass, ""}, reflect.Slice: {sliceClass, "array"}, reflect.Map: {mapClass, "map"}, reflect.Struct: {structClass, "struct"},
}

// modelOf describes t, which lies within the given types. Its error says what the app must change.
func modelOf(t reflect.Type, tagged tag, at place, within []reflect.Type) (m *model, err error) {
	if slices.Contains(within, t) {
		return nil, at.halt("holds a %v within a %[1]v, which no Connect schema can describe: flatten it", t)
	}
	within = append(slices.Clip(within), t)
	m = &model{place: at, goType: t, class: classOf(t), schema: schema{Type: kinds[t.Kind()].wire}}
	switch m.class {
	case unsupported:
		err = at.halt("is a %v, which has no Connect type: use a plain type, or one with both MarshalText and UnmarshalText", t)
	case pointerClass, sliceClass, mapClass:
		err = m.describeElements(tagged, within)
	case structClass:
		m.schema.Name, m.schema.Fields = tagged.logical, []schema{}
		err = m.describeFields(t, nil, within)
	default:
		m.describeScalar(tagged)
	}
	return m, cmp.Or(err, m.checkLogicalType())
}

func (m *model) describeElements(tagged tag, within []reflect.Type) (err error) {
	m.elem, err = modelOf(m.goType.Elem(), tagged, m.place, within)
	if err != nil {
		return err
	}
	switch m.class {
	case pointerClass:
		m.schema = m.elem.schema
	case sliceClass:
		m.schema.Items = &m.elem.schema
	default:
		m.key, err = modelOf(m.goType.Key(), tag{}, m.place, within)
		if err != nil {
			return err
		}
		if !m.key.comparesByValue() {
			return m.halt("is a map whose keys hold a pointer or a decimal, so Go would not find equal keys equal: use another type of key")
		}
		m.schema.Keys, m.schema.Values = &m.key.schema, &m.elem.schema
	}
	m.schema.Optional = true
	return nil
}

func (m *model) comparesByValue() bool {
	return m.class != pointerClass && m.class != decimalClass && !slices.ContainsFunc(m.fields, func(f fieldModel) bool { return !f.comparesByValue() })
}

// describeFields adds the fields of t, which is m's type or is embedded in it at the given index.
func (m *model) describeFields(t reflect.Type, index []int, within []reflect.Type) error {
	hidden := 0
	for field := range t.Fields() {
		var err error
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		field.Index = slices.Concat(index, field.Index)
		switch {
		case field.Tag.Get("json") == "-":
		case field.Anonymous && name == "" && classOf(field.Type) == structClass:
			err = m.describeFields(field.Type, field.Index, within)
		case field.Anonymous && name == "" && field.Type.Kind() == reflect.Pointer:
			err = m.halt("embeds the pointer %v: embed the struct itself, or give the field a name", field.Type)
		case field.IsExported():
			err = m.describeField(cmp.Or(name, field.Name), field, within)
		default:
			hidden++
		}
		if err != nil {
			return err
		}
	}
	if index == nil && hidden > 0 && len(m.fields) == 0 {
		return m.halt("is a %v, which has only unexported fields: use a type that shows its data", t)
	}
	return nil
}

func (m *model) describeField(name string, field reflect.StructField, within []reflect.Type) error {
	if slices.ContainsFunc(m.fields, func(f fieldModel) bool { return f.name == name }) {
		return m.halt("has two fields named %q: rename one", name)
	}
	tagged, err := parseTag(field.Tag.Get("connect"), m.in(name))
	if err != nil {
		return err
	}
	part, err := modelOf(field.Type, tagged, m.in(name), within)
	if err != nil {
		return err
	}
	described := part.schema
	described.Field = name
	m.schema.Fields = append(m.schema.Fields, described)
	m.fields = append(m.fields, fieldModel{part, name, field.Index, tagged.orZero})
	return nil
}

// describeScalar chooses the schema that the tag names, or else one that loses nothing.
func (m *model) describeScalar(tagged tag) {
	s := &m.schema
	s.Name = tagged.logical
	switch m.class {
	case textClass:
		s.Type = "string"
	case bytesClass:
		s.Type, s.Optional = "bytes", true
	case decimalClass:
		s.Name = cmp.Or(s.Name, variableDecimal)
	case timeClass:
		s.Name = cmp.Or(s.Name, zonedTimestamp)
	case durationClass:
		s.Name = cmp.Or(s.Name, nanoDuration)
	case intClass:
		if s.Type == "" && s.Name == "" {
			s.Name, tagged.scale = fixedDecimal, "0"
		}
		s.Type = cmp.Or(s.Type, "int64")
	}
	switch clock, isClock := clocks[s.Name]; {
	case isClock:
		s.Type = clock.wire
	case s.Name == fixedDecimal:
		s.Type, s.Parameters = "bytes", map[string]string{"scale": tagged.scale}
	case s.Name == variableDecimal:
		s.Type, s.Fields = "struct", variableDecimalFields
	}
	if s.Name != "" {
		s.Version = 1
	}
}

// checkLogicalType refuses a tag under which m's values would be written as something that they are not.
func (m *model) checkLogicalType() error {
	s := &m.schema
	clock, isClock := clocks[s.Name]
	var fits bool
	switch m.class {
	case pointerClass:
		fits = true
	case timeClass, durationClass:
		fits = clock.class == m.class
	case decimalClass:
		fits = s.isDecimal()
	case intClass:
		fits = intBits[s.Type] > 0 || s.Parameters["scale"] == "0"
	case stringClass, textClass:
		fits = s.Type == "string"
	default:
		fits = !isClock && !s.isDecimal()
	}
	if !fits {
		return m.halt("is a %v, which cannot be written as %s: change its type or its connect tag", m.goType, s.Name)
	}
	return nil
}

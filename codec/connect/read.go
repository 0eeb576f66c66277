package connect

import (
	"cmp"
	"reflect"

	"github.com/tidwall/gjson"
)

const null = "null"

// A reader sets a zero Go value from valid JSON. Empty text stands for a field that is absent.
type reader func(raw string, to reflect.Value) error

// refuse fails only the records that get as far as it, so that a null passes even where a value would not.
func refuse(err error) reader { return func(string, reflect.Value) error { return err } }

// A binder pairs the parts of a record's schema with those of the app's type.
type binder struct {
	// fromDebezium means that the record is a change event, or the row that was taken from one.
	fromDebezium bool
	isKey        bool
}

// bind returns the reader of s into m.
//
// A null that the schema allows stays null even if there is a default. JsonConverter writes
// such a null only under replace.null.with.default=false, and then the source did hold a null.
func (b binder) bind(s *schema, m *model) reader {
	read, fallback := b.bindValue(s, m), string(s.Default)
	return func(raw string, to reflect.Value) error {
		if raw == "" || (raw == null && !s.Optional) {
			raw = fallback
		}
		switch {
		case raw != "" && raw != null:
			return read(raw, to)
		case !s.Optional:
			return m.bad("got no value, though the record's schema requires one: mend its producer")
		case !m.schema.Optional:
			return m.halt("cannot hold a null, which the record's schema allows: make it a *%v", m.goType)
		}
		return nil
	}
}

// bindValue is like bind, for values that are not null.
func (b binder) bindValue(s *schema, m *model) reader {
	switch {
	case m.class == pointerClass:
		read := b.bindValue(s, m.elem)
		return func(raw string, to reflect.Value) error {
			to.Set(reflect.New(m.elem.goType))
			return read(raw, to.Elem())
		}
	case m.class == structClass && s.Type == "struct":
		return b.bindStruct(s, m)
	case m.class == sliceClass && s.Type == "array":
		return b.bindSlice(s, m)
	case m.class == mapClass && s.Type == "map":
		return b.bindMap(s, m)
	}
	if read := bindScalar(s, m); read != nil {
		return read
	}
	return refuse(m.halt("is a %v, which cannot hold the record's %v: make it %s", m.goType, s, goTypeFor(s)))
}

// goTypeFor is the remedy for a type that does not fit s.
func goTypeFor(s *schema) string {
	plain := map[string]string{"boolean": "bool", "float": "float32", "double": "float64", "bytes": "[]byte", "array": "slice"}[s.Type]
	if plain == "" {
		plain = s.Type
	}
	switch clock := clocks[s.Name]; {
	case s.isDecimal():
		return "a decimal.Decimal"
	case clock.wire == s.Type && clock.class == timeClass:
		return "a time.Time"
	case clock.wire == s.Type:
		return "a time.Duration"
	case s.Name != "" && s.Type != "struct":
		return "of type " + plain + ", with that name in its connect tag"
	}
	return "of type " + plain
}

func (b binder) bindSlice(s *schema, m *model) reader {
	read := b.bind(s.Items, m.elem)
	return func(raw string, to reflect.Value) error {
		if raw[0] != '[' {
			return m.malformed(s)
		}
		to.Set(reflect.MakeSlice(m.goType, 0, 0))
		for _, item := range gjson.Parse(raw).AllRaw() {
			n := to.Len()
			to.Grow(1)
			to.SetLen(n + 1)
			if err := read(item, to.Index(n)); err != nil {
				return err
			}
		}
		return nil
	}
}

// bindMap reads an object if the keys are strings, and otherwise an array of pairs.
func (b binder) bindMap(s *schema, m *model) reader {
	readKey, readValue, isObject := b.bind(s.Keys, m.key), b.bind(s.Values, m.elem), s.Keys.Type == "string"
	return func(raw string, to reflect.Value) error {
		entries := gjson.Parse(raw)
		if entries.IsObject() != isObject || entries.IsArray() == isObject {
			return m.malformed(s)
		}
		to.Set(reflect.MakeMap(m.goType))
		for first, second := range entries.All() {
			if !isObject {
				pair := second.Array()
				if len(pair) != 2 {
					return m.malformed(s)
				}
				first, second = pair[0], pair[1]
			}
			key, value := reflect.New(m.key.goType).Elem(), reflect.New(m.elem.goType).Elem()
			if err := cmp.Or(readKey(first.Raw, key), readValue(second.Raw, value)); err != nil {
				return err
			}
			if to.MapIndex(key).IsValid() {
				return m.bad("got two entries whose keys are equal as a %v: mend the record's producer, or use a type that tells them apart", m.key.goType)
			}
			to.SetMapIndex(key, value)
		}
		return nil
	}
}

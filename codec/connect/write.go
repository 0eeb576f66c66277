package connect

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/base64"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"
)

// A writer appends payloads. A value always gets the same bytes, and equal keys get equal bytes.
type writer struct{ isKey, bare bool }

// write appends v, which must be addressable.
func (w writer) write(buf []byte, m *model, v reflect.Value) ([]byte, error) {
	if m.schema.Optional && v.IsNil() {
		return append(buf, null...), nil
	}
	switch m.class {
	case pointerClass:
		return w.write(buf, m.elem, v.Elem())
	case structClass:
		return w.writeStruct(buf, m, v)
	case sliceClass:
		return w.writeSlice(buf, m, v)
	case mapClass:
		return w.writeMap(buf, m, v)
	case boolClass:
		return strconv.AppendBool(buf, v.Bool()), nil
	case intClass:
		return w.writeInteger(buf, m, v)
	case floatClass:
		return w.writeFloat(buf, m, v.Float())
	case bytesClass:
		return appendBytes(buf, v.Bytes()), nil
	case decimalClass:
		return w.writeDecimal(buf, m, *v.Addr().Interface().(*decimal.Decimal))
	case timeClass:
		return w.writeTime(buf, m, *v.Addr().Interface().(*time.Time))
	case durationClass:
		return writeDuration(buf, m, time.Duration(v.Int()))
	case textClass:
		text, err := v.Addr().Interface().(encoding.TextMarshaler).MarshalText()
		if err != nil { // Its text may quote the value.
			return nil, m.bad("has a value that %v's MarshalText refuses: give it another", m.goType)
		}
		return writeString(buf, m, string(text))
	}
	return writeString(buf, m, v.String())
}

func (w writer) writeStruct(buf []byte, m *model, v reflect.Value) (_ []byte, err error) {
	buf = append(buf, '{')
	for i, field := range m.fields {
		buf = append(appendQuoted(separate(buf, i), field.name), ':')
		buf, err = w.write(buf, field.model, v.FieldByIndex(field.index))
		if err != nil {
			return nil, err
		}
	}
	return append(buf, '}'), nil
}

func (w writer) writeSlice(buf []byte, m *model, v reflect.Value) (_ []byte, err error) {
	buf = append(buf, '[')
	for i := range v.Len() {
		buf, err = w.write(separate(buf, i), m.elem, v.Index(i))
		if err != nil {
			return nil, err
		}
	}
	return append(buf, ']'), nil
}

// writeMap writes the entries in the order of their keys' bytes: as an object if those are strings, and otherwise as an array of pairs.
func (w writer) writeMap(buf []byte, m *model, v reflect.Value) ([]byte, error) {
	type entry struct{ key, value []byte }
	var entries []entry
	key, value := reflect.New(m.key.goType).Elem(), reflect.New(m.elem.goType).Elem()
	for each := v.MapRange(); each.Next(); {
		key.SetIterKey(each)
		value.SetIterValue(each)
		keyText, keyErr := w.write(nil, m.key, key)
		valueText, valueErr := w.write(nil, m.elem, value)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, err
		}
		entries = append(entries, entry{keyText, valueText})
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })

	brackets, format := "[]", "[%s,%s]"
	if m.key.schema.Type == "string" {
		brackets, format = "{}", "%s:%s"
	}
	buf = append(buf, brackets[0])
	for i, e := range entries {
		if i > 0 && bytes.Equal(e.key, entries[i-1].key) {
			return nil, m.bad("has two keys that are written alike, so a reader would lose one: merge them")
		}
		buf = fmt.Appendf(separate(buf, i), format, e.key, e.value)
	}
	return append(buf, brackets[1]), nil
}

// separate appends a comma before any element but the first.
func separate(buf []byte, i int) []byte {
	if i > 0 {
		return append(buf, ',')
	}
	return buf
}

func (w writer) writeInteger(buf []byte, m *model, v reflect.Value) ([]byte, error) {
	switch isDecimal := m.schema.isDecimal(); {
	case v.CanInt() && isDecimal:
		return w.writeDecimal(buf, m, decimal.NewFromInt(v.Int()))
	case v.CanInt():
		return writeInt(buf, m, v.Int())
	case isDecimal:
		return w.writeDecimal(buf, m, decimal.NewFromUint64(v.Uint()))
	case v.Uint() > math.MaxInt64:
		return nil, m.outOfRange()
	}
	return writeInt(buf, m, int64(v.Uint()))
}

func writeInt(buf []byte, m *model, n int64) ([]byte, error) {
	// Java cuts off what does not fit an int32, and refuses a Time that is not within a day.
	if (m.schema.Type == "int32" && n != int64(int32(n))) || (m.schema.Name == connectData+"Time" && (n < 0 || n > day.Milliseconds())) {
		return nil, m.outOfRange()
	}
	return strconv.AppendInt(buf, n, 10), nil
}

func (m *model) outOfRange() error {
	return m.halt("has a value outside the range of the %v of its connect tag: tag it with a wider type", &m.schema)
}

func (w writer) writeFloat(buf []byte, m *model, f float64) ([]byte, error) {
	if (math.IsNaN(f) || math.IsInf(f, 0)) && !w.bare {
		return nil, m.bad("is NaN or infinite, which JsonConverter would read as 0: make it a pointer, and leave that nil")
	}
	if w.isKey && f == 0 {
		f = 0 // The two zeros are one key.
	}
	return strconv.AppendFloat(buf, f, 'g', -1, m.goType.Bits()), nil
}

func writeString(buf []byte, m *model, text string) ([]byte, error) {
	if !utf8.ValidString(text) {
		return nil, m.bad("is not UTF-8, which JSON must be: make it a []byte")
	}
	return appendQuoted(buf, text), nil
}

func appendBytes(buf, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(buf, '"'), data), '"')
}

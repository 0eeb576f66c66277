// Package connect is the codec for Kafka Connect's JSON envelope, {"schema": ..., "payload": ...},
// which Debezium and other connectors write, and sink connectors read, through JsonConverter.
//
// A record is read by the schema that it carries. A value is converted to its Go type only if it
// keeps its meaning, and is refused otherwise: decimals go into [github.com/shopspring/decimal.Decimal], dates and
// timestamps into [time.Time], and times of day and durations into [time.Duration].
//
// Struct fields are named by their json tags. A connect tag takes these, separated by commas:
//
//	Date, Time, Timestamp   write the field as that logical type of Connect's
//	Decimal,scale=2         the same, with so many digits after the point
//	io.debezium.time.Date   the same for any other logical type, by its full name
//	orzero                  leave the field zero if a record's schema lacks it
//
// On a number, string or []byte, a logical type asks for the unconverted value of just that type.
package connect

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/wadi-streams/wadi/codec"
)

// JSON returns a codec that reads any record whose schema has T's fields. It skips a value's other fields,
// and refuses a key's. It writes a schema that is made from T, and that without tags loses nothing of a T.
func JSON[T any]() codec.Codec[T] { return newCodec[T]() }

type jsonCodec[T any] struct {
	model *model
	// head is all that is written before a payload.
	head    []byte
	mistake error
	plans   planCache
}

func newCodec[T any]() *jsonCodec[T] {
	t := reflect.TypeFor[T]()
	m, err := modelOf(t, tag{}, place{root: t}, nil)
	if err != nil {
		return &jsonCodec[T]{mistake: err}
	}
	text, err := json.Marshal(m.schema)
	return &jsonCodec[T]{model: m, head: fmt.Appendf(nil, `{"schema":%s,"payload":`, text), mistake: err}
}

func (c *jsonCodec[T]) Encode(_ context.Context, field codec.Field, buf []byte, value T) ([]byte, error) {
	if c.mistake != nil {
		return nil, c.mistake
	}
	w := writer{isKey: field.IsKey, bare: field.Bare}
	if field.Bare {
		return w.write(buf, c.model, reflect.ValueOf(&value).Elem())
	}
	buf, err := w.write(append(buf, c.head...), c.model, reflect.ValueOf(&value).Elem())
	if err != nil {
		return nil, err
	}
	return append(buf, '}'), nil
}

func (c *jsonCodec[T]) Decode(_ context.Context, field codec.Field, data []byte) (value T, err error) {
	e, err := c.open(data)
	if err != nil {
		return value, err
	}
	read := e.read
	if field.IsKey {
		read = e.readKey
	}
	err = read(e.payload, reflect.ValueOf(&value).Elem())
	if err != nil {
		return *new(T), err
	}
	return value, nil
}

package connect

import (
	"bytes"
	"context"
	"reflect"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// An Original is a value together with the record that it was read from.
type Original[T any] struct {
	Value T `json:"value"`
	// Text is the whole envelope. It is empty for a value that the app has made.
	Text string `json:"text,omitempty"`
}

// Originals returns a codec for values that an app looks at and passes on. It reads as [JSON] does, and writes the
// very bytes that it read, with their schema and the fields that T lacks. It refuses to write a Value that has been changed.
// An Original without a Text is written as by JSON.
func Originals[T any]() codec.Codec[Original[T]] { return originalCodec[T]{newCodec[T]()} }

type originalCodec[T any] struct{ values *jsonCodec[T] }

// Two envelopes of one key would be two keys.
var errOriginalKey = fault.Haltf("connect.Originals is only for values: read keys with connect.JSON, or pass them on with codec.Bytes")

func (c originalCodec[T]) Decode(ctx context.Context, field codec.Field, data []byte) (Original[T], error) {
	if field.IsKey {
		return Original[T]{}, errOriginalKey
	}
	value, err := c.values.Decode(ctx, field, data)
	if err != nil {
		return Original[T]{}, err
	}
	return Original[T]{value, string(data)}, nil
}

func (c originalCodec[T]) Encode(ctx context.Context, field codec.Field, buf []byte, o Original[T]) ([]byte, error) {
	if field.IsKey {
		return nil, errOriginalKey
	}
	if o.Text == "" {
		return c.values.Encode(ctx, field, buf, o.Value)
	}
	start := len(buf)
	buf = append(buf, o.Text...)
	e, err := c.values.open(buf[start:])
	if err != nil {
		return nil, err
	}
	var read T
	err = e.read(e.payload, reflect.ValueOf(&read).Elem())
	if err != nil {
		return nil, err
	}
	if !c.same(ctx, read, o.Value) {
		return nil, fault.Haltf("the Value of a connect.Original[%v] has changed, but its Text would be sent: write changed values with connect.JSON", reflect.TypeFor[T]())
	}
	if field.Bare {
		return append(buf[:start], e.payload...), nil
	}
	return buf, nil
}

// same compares by payload where DeepEqual is too strict, as it is for NaN.
func (c originalCodec[T]) same(ctx context.Context, a, b T) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	first, firstErr := c.values.Encode(ctx, codec.Field{Bare: true}, nil, a)
	second, secondErr := c.values.Encode(ctx, codec.Field{Bare: true}, nil, b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

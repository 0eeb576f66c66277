// Package codec turns keys and values into bytes and back. The string and
// number codecs write the same bytes as Kafka's Java serdes.
package codec

import "context"

// A Codec encodes and decodes values of one type. It must be safe for concurrent
// use. A codec of keys must always give equal keys equal bytes, or its task halts.
// Nulls never reach a codec.
type Codec[T any] interface {
	// Encode appends the encoding of value to buf and returns the result.
	Encode(ctx context.Context, field Field, buf []byte, value T) ([]byte, error)
	// Decode reads data, which it must neither change nor keep.
	Decode(ctx context.Context, field Field, data []byte) (T, error)
}

// Field says where bytes are kept, which a schema registry needs to know.
type Field struct {
	// Topic is the topic's name in Kafka. For a store, it is the changelog.
	Topic string
	// IsKey tells a record's key from its value.
	IsKey bool
	// Bare asks Encode for bytes that are only compared with others of their kind, and never sent or
	// decoded. A codec with a schema registry leaves out the schema's id, and registers nothing.
	Bare bool
	// Headers are those of the record, which Encode may change. They are nil where there is no record, as in a store.
	Headers *Headers
}

// String encodes a string as its bytes.
func String() Codec[string] { return stringCodec{} }

type stringCodec struct{}

func (stringCodec) isExact() {}

func (stringCodec) Encode(_ context.Context, _ Field, buf []byte, value string) ([]byte, error) {
	return append(buf, value...), nil
}

func (stringCodec) Decode(_ context.Context, _ Field, data []byte) (string, error) {
	return string(data), nil
}

// Bytes passes bytes through. A nil slice is encoded as empty, not as null.
func Bytes() Codec[[]byte] { return bytesCodec{} }

type bytesCodec struct{}

func (bytesCodec) isExact() {}

func (bytesCodec) Encode(_ context.Context, _ Field, buf, value []byte) ([]byte, error) {
	return append(buf, value...), nil
}

func (bytesCodec) Decode(_ context.Context, _ Field, data []byte) ([]byte, error) {
	value := make([]byte, len(data))
	copy(value, data)
	return value, nil
}

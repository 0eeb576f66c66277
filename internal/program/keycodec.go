package program

import (
	"bytes"
	"context"
	"math/rand/v2"
	"reflect"
	"sync/atomic"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// A KeyCodec is a codec of keys without its type, for the checks that equal keys meet.
type KeyCodec struct {
	Type reflect.Type
	// Exact means that keys are equal only if their bytes are, so that nothing need be checked.
	Exact bool
	// Speller is nil unless the codec is one.
	Speller codec.Speller

	decode func(context.Context, codec.Field, []byte) (any, error)
	encode func(context.Context, codec.Field, []byte, any) ([]byte, error)
	// longest is the length of the longest key that has been seen to encode steadily.
	longest atomic.Int64
}

// WrappedKeys is a codec that adds fixed fields to the keys of another, and so is exact if that is.
type WrappedKeys interface{ WrapsExact() bool }

// IsExact is like [codec.IsExact], and sees through wrapping.
func IsExact[K any](c codec.Codec[K]) bool {
	wrapped, wraps := c.(WrappedKeys)
	return codec.IsExact(c) || (wraps && wrapped.WrapsExact())
}

// KeyCodecOf returns c without its type.
func KeyCodecOf[K any](c codec.Codec[K]) *KeyCodec {
	k := &KeyCodec{Type: reflect.TypeFor[K](), Exact: IsExact(c)}
	k.Speller, _ = c.(codec.Speller)
	k.decode = func(ctx context.Context, field codec.Field, data []byte) (any, error) {
		return c.Decode(ctx, field, data)
	}
	k.encode = func(ctx context.Context, field codec.Field, buf []byte, key any) ([]byte, error) {
		typed, _ := key.(K) // A nil interface is the zero value.
		return EncodeKey(ctx, c, k, field, buf, typed)
	}
	return k
}

// Decode reads a key.
func (k *KeyCodec) Decode(ctx context.Context, field codec.Field, data []byte) (_ any, err error) {
	defer survive(&err)
	return k.decode(ctx, field, data)
}

// Encode appends a key of the codec's type.
func (k *KeyCodec) Encode(ctx context.Context, field codec.Field, buf []byte, key any) (_ []byte, err error) {
	defer survive(&err)
	return k.encode(ctx, field, buf, key)
}

// Blank returns the key that has nothing set. If its bytes change, so has the codec.
func (k *KeyCodec) Blank() any {
	if k.Type.Kind() == reflect.Pointer {
		return reflect.New(k.Type.Elem()).Convert(k.Type).Interface()
	}
	return reflect.Zero(k.Type).Interface()
}

// EncodeKey is [Encode] for a key. It halts if the codec gives one key several spellings.
func EncodeKey[K any](ctx context.Context, c codec.Codec[K], k *KeyCodec, field codec.Field, buf []byte, key K) ([]byte, error) {
	raw, err := Encode(ctx, c, field, buf, key)
	if k.Exact || err != nil {
		return raw, err
	}
	// Fields in random order show only in a key that has several, so each longer one is tried well. Others are sampled.
	const tries, oneIn = 32, 1024
	if int64(len(raw)) <= k.longest.Load() && rand.Uint32N(oneIn) > 0 {
		return raw, nil
	}
	var again []byte
	for range tries {
		if again, err = Encode(ctx, c, field, again[:0], key); err != nil {
			return nil, err
		}
		if !bytes.Equal(raw, again) {
			return nil, fault.Haltf("the key codec of %q gives one key several spellings, so equal keys would not meet: make it write fields in a fixed order, or use a string or a number as the key", field.Topic)
		}
	}
	k.longest.Store(max(k.longest.Load(), int64(len(raw))))
	return raw, nil
}

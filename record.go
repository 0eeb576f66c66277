package wadi

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
)

// A Record is one Kafka record, decoded. Its handler may keep or change it.
type Record[K, V any] struct {
	Key   K
	Value V
	// NullKey and NullValue tell null from empty. A null field is the zero value.
	NullKey, NullValue bool
	// Time has a precision of one millisecond.
	Time    time.Time
	Headers []Header
	// Partition and Offset say where the record was read. Sending ignores them.
	Partition int32
	Offset    int64
}

// A Header is a record header. A nil value is null.
type Header = codec.Header

// Header returns the value of the last header with the given key.
func (r Record[K, V]) Header(key string) (value []byte, found bool) {
	return (*codec.Headers)(&r.Headers).Get(key)
}

func (r *Record[K, V]) decode(ctx context.Context, topic *Topic[K, V], name string, raw *record.Record) (err error) {
	r.NullKey, r.NullValue = raw.Key == nil, raw.Value == nil
	r.Time, r.Offset = time.UnixMilli(raw.Time), raw.Offset
	if len(raw.Headers) > 0 {
		r.Headers = make([]Header, len(raw.Headers))
		for i, header := range raw.Headers {
			r.Headers[i] = Header{Key: header.Key, Value: bytes.Clone(header.Value)}
		}
	}
	headers := (*codec.Headers)(&raw.Headers)
	if !r.NullKey {
		if r.Key, err = topic.keys.Decode(ctx, codec.Field{Topic: name, IsKey: true, Headers: headers}, raw.Key); err != nil {
			return fmt.Errorf("its key cannot be read: %w", err)
		}
	}
	if !r.NullValue {
		if r.Value, err = topic.values.Decode(ctx, codec.Field{Topic: name, Headers: headers}, raw.Value); err != nil {
			return fmt.Errorf("its value cannot be read: %w", err)
		}
	}
	return nil
}

// encode fills in raw, leaving its time and headers where r has none.
func (r *Record[K, V]) encode(ctx context.Context, topic *Topic[K, V], name string, raw *record.Record, keyBuf, valueBuf []byte) (err error) {
	if !r.Time.IsZero() {
		raw.Time = r.Time.UnixMilli()
	}
	if r.Headers != nil {
		raw.Headers = r.Headers
	}
	headers := (*codec.Headers)(&raw.Headers)
	if !r.NullKey {
		if raw.Key, err = program.EncodeKey(ctx, topic.keys, topic.declared.KeyCodec, codec.Field{Topic: name, IsKey: true, Headers: headers}, keyBuf, r.Key); err != nil {
			return err
		}
	}
	if !r.NullValue {
		raw.Value, err = program.Encode(ctx, topic.values, codec.Field{Topic: name, Headers: headers}, valueBuf, r.Value)
	}
	return err
}

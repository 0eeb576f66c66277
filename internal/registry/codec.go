package registry

import (
	"context"
	"errors"
	"hash/crc32"
	"reflect"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// A Codec writes and reads one type, or several that share a dialect and a format.
type Codec[T any] struct {
	// serial tells codecs apart in a registry's memory.
	serial uint64
	kinds  []*kind[T]
	// mistake is found when the app is built, and reported at the first record.
	mistake error
}

// A kind is one type of a codec's.
type kind[T any] struct {
	Format[T]
	Options
	serial uint64
	schema Schema
	// holds tells its values from those of the other kinds. It is nil unless the codec is from [OneOf].
	holds func(T) bool
}

var serials atomic.Uint64

// NewCodec returns the codec of the format that build makes. The format's name is that of its package.
func NewCodec[T any](format string, options []Option, build func(Options) (Format[T], Schema, error)) *Codec[T] {
	k := &kind[T]{Options: Collect(options), serial: serials.Add(1)}
	var err error
	k.Format, k.schema, err = build(k.Options)
	switch {
	case err != nil:
	case k.IsGlue() && k.IDInHeader:
		err = errors.New("AWS Glue has no schema ids in headers: remove registry.IDInHeader")
	case k.IsGlue() && len(k.schema.References) > 0:
		err = errors.New("AWS Glue has no references between schemas: put all of its types in one")
	case k.Branches != nil && k.schema.Type != sr.TypeAvro:
		err = errors.New("remove avro.Branch, which is only for Avro")
	}
	if err != nil {
		return &Codec[T]{mistake: fault.Haltf("%s.Codec[%v]: %w", format, reflect.TypeFor[T](), err)}
	}
	return &Codec[T]{serial: k.serial, kinds: []*kind[T]{k}}
}

// Encode implements [codec.Codec].
func (c *Codec[T]) Encode(ctx context.Context, field codec.Field, buf []byte, value T) ([]byte, error) {
	k, err := c.kindOf(field, value)
	if err != nil {
		return nil, err
	}
	if field.Bare {
		if k.holds != nil {
			buf = append(append(buf, k.schema.Name...), 0)
		}
		return k.Append(field, buf, value)
	}
	entry, err := k.entry(ctx, field)
	if err != nil {
		return nil, err
	}
	start := len(buf)
	if k.IDInHeader && field.Headers != nil {
		field.Headers.Set(idHeader(field), entry.Header)
	} else {
		// An output inherits its input's headers, and readers believe a header before a prefix.
		field.Headers.Delete(idHeader(field))
		buf = append(buf, entry.Prefix...)
	}
	buf, err = k.Append(field, buf, value)
	// A key is never compressed, as its bytes would change with the compressor's version.
	if err != nil || k.Compress == nil || field.IsKey {
		return buf, err
	}
	return k.Compress(buf, start)
}

type entryKey struct {
	kind  uint64
	topic string
	isKey bool
}

func (k *kind[T]) entry(ctx context.Context, field codec.Field) (Entry, error) {
	r, err := of(ctx)
	if err != nil {
		return Entry{}, err
	}
	key := entryKey{k.serial, field.Topic, field.IsKey}
	if entry, found := r.entries.known()[key]; found {
		return entry, nil
	}
	return r.entries.learn(key, func() (Entry, error) {
		subject, err := k.subject(field)
		if err != nil {
			return Entry{}, fault.Haltf("the app's schema for topic %s cannot be registered: %w", field.Topic, err)
		}
		return k.Dialect.Enter(ctx, r, subject, &k.schema)
	})
}

func (k *kind[T]) subject(field codec.Field) (string, error) {
	if k.Subject == nil {
		return k.Dialect.Subject(field, &k.schema), nil
	}
	return k.Subject(field, k.schema.Name)
}

func (c *Codec[T]) split(field codec.Field, data []byte) (Frame, error) {
	if err := c.check(field); err != nil {
		return Frame{}, err
	}
	return c.kinds[0].Dialect.Split(field, data, c.kinds[0].schema.Type == sr.TypeProtobuf)
}

// Spelling implements [codec.Speller].
func (c *Codec[T]) Spelling(field codec.Field, data []byte) (s codec.Spelling) {
	frame, err := c.split(field, data)
	if err != nil {
		return s
	}
	if payloads, spells := c.kinds[0].Format.(codec.Speller); spells {
		s = payloads.Spelling(field, frame.Payload)
	}
	s.Style = crc32.Update(s.Style, crc32.IEEETable, frame.Prefix)
	if frame.InHeader {
		s.Style++ // The same id is spelled otherwise in a header.
	}
	return s
}

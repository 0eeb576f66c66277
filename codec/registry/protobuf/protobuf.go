// Package protobuf is the codec for Protocol Buffers whose schemas are in a schema registry.
package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/registry"
)

// Codec returns a codec for a message that protoc-gen-go generated, as in Codec[*pb.Payment]().
// It reads what any version of the message wrote, and keeps the fields that it does not know. It refuses
// another message, and a field whose type has changed so that its value would. The options are those of
// the packages registry and glue.
func Codec[T proto.Message](options ...registry.Option) codec.Codec[T] {
	var message T
	return newCodec[T](message.ProtoReflect().Type(), options...)
}

func newCodec[T proto.Message](message protoreflect.MessageType, options ...registry.Option) codec.Codec[T] {
	return registry.NewCodec("protobuf", options, func(o registry.Options) (registry.Format[T], registry.Schema, error) {
		if o.References != nil {
			return nil, registry.Schema{}, errors.New("remove registry.References: a message's imports are found without it")
		}
		own, err := schemaOf(message.Descriptor(), o.IsGlue())
		return &format[T]{message, o}, own, err
	})
}

type format[T proto.Message] struct {
	message protoreflect.MessageType
	options registry.Options
}

// stable gives equal messages equal bytes, as keys need.
var stable = proto.MarshalOptions{Deterministic: true}

func (f *format[T]) Append(_ codec.Field, buf []byte, value T) ([]byte, error) {
	return stable.MarshalAppend(buf, value)
}

func (f *format[T]) Reader(writer registry.Schema) (registry.Read[T], registry.Fit, error) {
	types, name, err := parseWriter(writer, f.options.IsGlue())
	if err != nil {
		return nil, registry.NoFit, err
	}
	own, c := f.message.Descriptor(), comparison{types, f.options.Aliases, map[pair]*changes{}}
	if name != own.FullName() && !c.isAlias(name) {
		return nil, registry.NoFit, fmt.Errorf("it holds a %s and not a %s: if they are the same message, say so with registry.Aliases", name, own.FullName())
	}
	changed := c.compare(name, own)
	return func(_ codec.Field, payload []byte) (value T, err error) {
		message := f.message.New().Interface()
		if err := proto.Unmarshal(payload, message); err != nil {
			return value, fmt.Errorf("it is not a valid %s: %w", own.FullName(), err)
		}
		if err := changed.check(payload); err != nil {
			return value, err
		}
		return message.(T), nil
	}, registry.ExactFit, nil
}

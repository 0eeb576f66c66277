package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Protobuf reads a field by its number alone. If the writer gave it another type, the reader
// gets another value, or none, and no error. changes holds the fields of one message that are at risk.
type changes struct {
	fields map[protowire.Number]change
}

// A change is a field that the writer declares otherwise, or that leads to one.
type change struct {
	own protoreflect.FieldDescriptor
	// was is the writer's kind. It is 0 if no value survives.
	was protoreflect.Kind
	// within is set for a message.
	within *changes
	// joined is set if the field has moved into a oneof, where it would displace another.
	joined bool
}

// A comparison finds the changes between a writer's messages and the app's.
type comparison struct {
	writer  messages
	aliases []string
	done    map[pair]*changes
}

type pair struct{ writer, own protoreflect.FullName }

func (c comparison) isAlias(name protoreflect.FullName) bool {
	return slices.Contains(c.aliases, string(name))
}

// compare returns nil if every record is safe.
func (c comparison) compare(writer protoreflect.FullName, own protoreflect.MessageDescriptor) *changes {
	found := c.message(writer, own)
	for _, message := range c.done {
		for _, field := range message.fields {
			if field.within == nil || field.joined {
				return found
			}
		}
	}
	return nil
}

func (c comparison) message(writer protoreflect.FullName, own protoreflect.MessageDescriptor) *changes {
	if found, seen := c.done[pair{writer, own.FullName()}]; seen {
		return found
	}
	found := &changes{map[protowire.Number]change{}}
	c.done[pair{writer, own.FullName()}] = found
	for _, field := range c.writer[writer].GetField() {
		ours := own.Fields().ByNumber(protowire.Number(field.GetNumber()))
		if ours == nil {
			continue
		}
		one := c.field(writer, field, ours)
		one.joined = joined(c.writer[writer], field, ours)
		if one.was != ours.Kind() || one.within != nil || one.joined {
			found.fields[ours.Number()] = one
		}
	}
	return found
}

func (c comparison) field(scope protoreflect.FullName, field *descriptorpb.FieldDescriptorProto, own protoreflect.FieldDescriptor) change {
	if field.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED && own.Cardinality() != protoreflect.Repeated {
		return change{own: own}
	}
	if field.TypeName == nil {
		return change{own: own, was: protoreflect.Kind(field.GetType())}
	}
	name, found := c.writer.find(scope, field.GetTypeName())
	isEnum := (found && c.writer[name] == nil) || field.GetType() == descriptorpb.FieldDescriptorProto_TYPE_ENUM
	switch {
	case own.Enum() != nil && (isEnum || !found) && c.names(name, own.Enum()):
		return change{own: own, was: protoreflect.EnumKind}
	case own.Message() != nil && !isEnum && (own.IsMap() || c.names(name, own.Message())):
		return change{own: own, was: own.Kind(), within: c.message(name, own.Message())}
	case own.Enum() == nil && isEnum:
		return change{own: own, was: protoreflect.Int32Kind}
	case own.Kind() == protoreflect.BytesKind && found:
		return change{own: own, was: protoreflect.BytesKind}
	}
	return change{own: own}
}

// names reports whether a field's type is the app's. It may have moved to another package.
func (c comparison) names(writer protoreflect.FullName, own protoreflect.Descriptor) bool {
	return writer.Name() == own.Name() || c.isAlias(writer)
}

// joined reports whether the writer can set a field together with another of the app's oneof.
func joined(writer *descriptorpb.DescriptorProto, field *descriptorpb.FieldDescriptorProto, own protoreflect.FieldDescriptor) bool {
	return own.ContainingOneof() != nil && slices.ContainsFunc(writer.Field, func(other *descriptorpb.FieldDescriptorProto) bool {
		exclusive := field.OneofIndex != nil && other.OneofIndex != nil && field.GetOneofIndex() == other.GetOneofIndex()
		return other != field && !exclusive && own.ContainingOneof().Fields().ByNumber(protowire.Number(other.GetNumber())) != nil
	})
}

// check refuses a message in which a changed field has a value that reads as another.
// The message has been unmarshalled, so its nesting is within bounds.
func (c *changes) check(data []byte) error {
	var set []protoreflect.FieldDescriptor
	for c != nil && len(data) > 0 {
		number, wire, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		data = data[size:]
		field, changed := c.fields[number]
		if !changed {
			continue
		}
		if err := field.check(wire, value); err != nil {
			return err
		}
		if !field.joined || slices.Contains(set, field.own) {
			continue
		}
		if slices.ContainsFunc(set, func(other protoreflect.FieldDescriptor) bool {
			return other.ContainingOneof() == field.own.ContainingOneof()
		}) {
			return fmt.Errorf("it sets two fields of %s, of which the app can hold one", field.own.ContainingOneof().FullName())
		}
		set = append(set, field.own)
	}
	return nil
}

func (c change) check(wire protowire.Type, value []byte) error {
	if wire == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	switch kind := c.own.Kind(); {
	case c.within != nil && wire == protowire.BytesType && kind == protoreflect.MessageKind:
		return c.within.check(value)
	case c.within != nil && wire == protowire.StartGroupType && kind == protoreflect.GroupKind:
		body, _ := protowire.ConsumeGroup(c.own.Number(), value)
		return c.within.check(body)
	case c.within == nil && survives(c.was, kind, value):
		return nil
	}
	return fmt.Errorf("its schema gives field %s another type, and the app would read another value", c.own.FullName())
}

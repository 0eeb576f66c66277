package protobuf

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A source is the text of a .proto file, which is all that Glue takes. It has the messages, the enums
// and what Java needs to find its classes. A key's id follows from this text, so its layout must not change.
type source struct {
	strings.Builder
	depth int
	err   error
}

func sourceOf(file protoreflect.FileDescriptor) (string, error) {
	if file.Syntax() == protoreflect.Editions {
		return "", fmt.Errorf("AWS Glue has no editions: write %s in proto2 or proto3", file.Path())
	}
	var s source
	s.line("syntax = %q;", file.Syntax())
	if file.Package() != "" {
		s.line("package %s;", file.Package())
	}
	for i := range file.Imports().Len() {
		s.line("import %q;", file.Imports().Get(i).Path())
	}
	options := protodesc.ToFileDescriptorProto(file).GetOptions()
	if name := options.GetJavaPackage(); name != "" {
		s.line("option java_package = %q;", name)
	}
	if name := options.GetJavaOuterClassname(); name != "" {
		s.line("option java_outer_classname = %q;", name)
	}
	if options.GetJavaMultipleFiles() {
		s.line("option java_multiple_files = true;")
	}
	s.types(file.Messages(), file.Enums())
	return s.String(), s.err
}

func (s *source) line(format string, args ...any) {
	fmt.Fprintf(s, strings.Repeat("  ", s.depth)+format+"\n", args...)
}

func (s *source) block(keyword string, name protoreflect.Name, body func()) {
	s.line("%s %s {", keyword, name)
	s.depth++
	body()
	s.depth--
	s.line("}")
}

func (s *source) types(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			s.block("message", message.Name(), func() { s.message(message) })
		}
	}
	for i := range enums.Len() {
		s.block("enum", enums.Get(i).Name(), func() { s.enum(enums.Get(i)) })
	}
}

func (s *source) enum(enum protoreflect.EnumDescriptor) {
	if protodesc.ToEnumDescriptorProto(enum).GetOptions().GetAllowAlias() {
		s.line("option allow_alias = true;")
	}
	for i := range enum.Values().Len() {
		s.line("%s = %d;", enum.Values().Get(i).Name(), enum.Values().Get(i).Number())
	}
}

func (s *source) message(message protoreflect.MessageDescriptor) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		switch oneof := field.ContainingOneof(); {
		case oneof == nil || oneof.IsSynthetic():
			s.field(label(field), field)
		case oneof.Fields().Get(0) == field:
			s.block("oneof", oneof.Name(), func() {
				for j := range oneof.Fields().Len() {
					s.field("", oneof.Fields().Get(j))
				}
			})
		}
	}
	s.types(message.Messages(), message.Enums())
}

func label(field protoreflect.FieldDescriptor) string {
	if field.IsMap() || (field.Cardinality() == protoreflect.Optional && !field.HasOptionalKeyword()) {
		return ""
	}
	return field.Cardinality().String() + " "
}

func (s *source) field(label string, field protoreflect.FieldDescriptor) {
	if field.Kind() == protoreflect.GroupKind {
		s.err = fmt.Errorf("AWS Glue has no groups: make %s a message", field.FullName())
	}
	var option string
	if field.HasDefault() {
		value := protodesc.ToFieldDescriptorProto(field).GetDefaultValue()
		switch field.Kind() {
		case protoreflect.StringKind:
			value = strconv.Quote(value)
		case protoreflect.BytesKind:
			value = `"` + value + `"` // It is escaped already.
		}
		option = " [default = " + value + "]"
	}
	s.line("%s%s %s = %d%s;", label, typeOf(field), field.Name(), field.Number(), option)
}

func typeOf(field protoreflect.FieldDescriptor) string {
	switch {
	case field.IsMap():
		return "map<" + typeOf(field.MapKey()) + ", " + typeOf(field.MapValue()) + ">"
	case field.Message() != nil:
		return "." + string(field.Message().FullName())
	case field.Enum() != nil:
		return "." + string(field.Enum().FullName())
	}
	return field.Kind().String()
}

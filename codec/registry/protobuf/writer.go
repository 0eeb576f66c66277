package protobuf

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/wadi-streams/wadi/internal/registry"
)

// messages holds a writer's types by their full names. An enum's is nil. The files are
// not linked, as a registry does not give out the imports that it has built in.
type messages map[protoreflect.FullName]*descriptorpb.DescriptorProto

func (m messages) addFile(file *descriptorpb.FileDescriptorProto) {
	m.add(protoreflect.FullName(file.GetPackage()), file.MessageType, file.EnumType)
}

func (m messages) add(scope protoreflect.FullName, declared []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		m[scope.Append(protoreflect.Name(enum.GetName()))] = nil
	}
	for _, message := range declared {
		name := scope.Append(protoreflect.Name(message.GetName()))
		m[name] = message
		m.add(name, message.NestedType, message.EnumType)
	}
}

// sorted lists the messages in the order by which Glue numbers those of a file.
func (m messages) sorted() []protoreflect.FullName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(name protoreflect.FullName) bool { return m[name] == nil })
}

// find returns the full name of the type that a field of the given message names.
func (m messages) find(scope protoreflect.FullName, name string) (full protoreflect.FullName, found bool) {
	if absolute, is := strings.CutPrefix(name, "."); is {
		scope, name = "", absolute
	}
	for ; ; scope = scope.Parent() {
		full = scope.Append(protoreflect.Name(name))
		if _, found = m[full]; found || scope == "" {
			return full, found
		}
	}
}

var errNoSuchMessage = errors.New("it names a message that the schema does not have")

// parseWriter returns a writer's types, and the name of the message that it wrote.
func parseWriter(writer registry.Schema, fromGlue bool) (types messages, name protoreflect.FullName, err error) {
	types = messages{}
	var file *descriptorpb.FileDescriptorProto
	var isText bool
	for _, source := range writer.Sources() {
		if file, isText, err = parse(source.Text); err != nil {
			return nil, "", err
		}
		types.addFile(file)
		// A file that only passes on another stands for that one.
		if len(file.MessageType) == 0 && len(file.PublicDependency) == 1 && source.Name == "" {
			return parsePassedOn(writer, file)
		}
	}
	if fromGlue {
		if names := types.sorted(); writer.Message[0] < len(names) {
			return types, names[writer.Message[0]], nil
		}
		return nil, "", errNoSuchMessage
	}
	name, declared := protoreflect.FullName(file.GetPackage()), file.MessageType
	for _, index := range writer.Message {
		// Confluent counts the messages that the text declares, and not those that the parser makes up for maps.
		declared = slices.DeleteFunc(slices.Clone(declared), func(m *descriptorpb.DescriptorProto) bool { return isText && m.GetOptions().GetMapEntry() })
		if index < 0 || index >= len(declared) {
			return nil, "", errNoSuchMessage
		}
		name, declared = name.Append(protoreflect.Name(declared[index].GetName())), declared[index].NestedType
	}
	return types, name, nil
}

func parsePassedOn(writer registry.Schema, file *descriptorpb.FileDescriptorProto) (messages, protoreflect.FullName, error) {
	for _, reference := range writer.References {
		if slices.Index(file.Dependency, reference.Name) == int(file.PublicDependency[0]) {
			reference.Schema.Message = writer.Message
			return parseWriter(reference.Schema, false)
		}
	}
	return nil, "", errNoSuchMessage
}

// parse reads a .proto file's text, or its descriptor in base64.
func parse(text string) (file *descriptorpb.FileDescriptorProto, isText bool, err error) {
	file = new(descriptorpb.FileDescriptorProto)
	if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		return file, false, proto.Unmarshal(data, file)
	}
	tree, err := parser.Parse("schema", strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil, true, err
	}
	// Not validated: Confluent writes a map as a message with an option that protoc forbids.
	parsed, err := parser.ResultFromAST(tree, false, reporter.NewHandler(nil))
	if err != nil {
		return nil, true, err
	}
	return parsed.FileDescriptorProto(), true, nil
}

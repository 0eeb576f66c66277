package protobuf

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/wadi-streams/wadi/internal/registry"
)

// schemaOf returns a message's file, and its place there, as the registry wants them.
func schemaOf(message protoreflect.MessageDescriptor, forGlue bool) (registry.Schema, error) {
	file := message.ParentFile()
	schema, err := describe(file)
	if err != nil {
		return schema, err
	}
	schema.Name, schema.Message = string(message.FullName()), pathTo(message)
	if forGlue {
		own := messages{}
		own.addFile(protodesc.ToFileDescriptorProto(file))
		schema.Message = []int{slices.Index(own.sorted(), message.FullName())}
		schema.Text, err = sourceOf(file)
	}
	return schema, err
}

// pathTo returns the path to a message among those of its file.
func pathTo(d protoreflect.Descriptor) []int {
	if _, isFile := d.(protoreflect.FileDescriptor); isFile {
		return nil
	}
	return append(pathTo(d.Parent()), d.Index())
}

// describe gives a file as its descriptor in base64, which Confluent's registry takes in place of source text.
func describe(file protoreflect.FileDescriptor) (registry.Schema, error) {
	descriptor, err := stable.Marshal(protodesc.ToFileDescriptorProto(file))
	if err != nil {
		return registry.Schema{}, fmt.Errorf("describe %s for the schema registry: %w", file.Path(), err)
	}
	schema := registry.Schema{Type: sr.TypeProtobuf, Text: base64.StdEncoding.EncodeToString(descriptor)}
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i)
		if builtIn(imported.Path()) {
			continue
		}
		nested, err := describe(imported)
		if err != nil {
			return schema, err
		}
		schema.References = append(schema.References, registry.Reference{Name: imported.Path(), Subject: imported.Path(), Schema: nested})
	}
	return schema, nil
}

// builtIn recognises the files that the registry has of its own.
func builtIn(path string) bool {
	return strings.HasPrefix(path, "google/protobuf/") || strings.HasPrefix(path, "google/type/") || strings.HasPrefix(path, "confluent/")
}

// Package registry holds what the codecs in the packages avro, protobuf and jsonschema have in
// common: their options, and [OneOf] for a topic with several types. With no options, a codec
// uses Confluent's framing and the registry that WADI_REGISTRY_URL names. For AWS Glue's, see package glue.
package registry

import (
	"cmp"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/registry"
)

// An Option changes how a codec frames its records, or where it keeps its schema.
type Option = registry.Option

// RecordName registers the schema under the full name of its type, as Confluent's RecordNameStrategy does.
// The name of a JSON Schema is its title.
func RecordName() Option { return func(o *registry.Options) { o.Subject = registry.RecordName } }

// TopicRecordName registers the schema under TOPIC-NAME, as Confluent's TopicRecordNameStrategy does.
func TopicRecordName() Option {
	return func(o *registry.Options) { o.Subject = registry.TopicRecordName }
}

// Subject registers the schema under the given subject, whatever the topic. In Glue, that is the schema's name.
func Subject(name string) Option {
	return func(o *registry.Options) {
		o.Subject = func(codec.Field, string) (string, error) { return name, nil }
	}
}

// IDInHeader writes the schema's id in a record header, and not before the payload, as Confluent's
// HeaderSchemaIdSerializer does. Stores have no headers, and keep the prefix. Every codec reads both forms.
func IDInHeader() Option { return func(o *registry.Options) { o.IDInHeader = true } }

// Aliases gives the full names under which writers know the codec's Protobuf messages, or the titles of
// their JSON Schemas, where those differ from the codec's own. An Avro schema has aliases of its own.
func Aliases(names ...string) Option {
	return func(o *registry.Options) { o.Aliases = append(o.Aliases, names...) }
}

// A Reference is a schema that the codec's own refers to.
type Reference struct {
	// Name is the full name of an Avro type, or what a JSON Schema has in "$ref".
	Name string
	// Subject is where it is registered. The default is Name.
	Subject string
	// Schema is its text.
	Schema string
	// References are those that it needs in turn.
	References []Reference
}

// References gives the schemas that an Avro schema or a JSON Schema refers to. A Protobuf codec finds its imports itself.
func References(references ...Reference) Option {
	return func(o *registry.Options) { o.References = append(o.References, converted(references)...) }
}

func converted(references []Reference) (all []registry.Reference) {
	for _, r := range references {
		schema := registry.Schema{Text: registry.Tidy(r.Schema), References: converted(r.References)}
		all = append(all, registry.Reference{Name: r.Name, Subject: cmp.Or(r.Subject, r.Name), Schema: schema})
	}
	return all
}

// OneOf returns the codec for values of several types, each with a schema of its own. T is an interface that they
// implement. A record is read as the type that its schema names, and one of any other type is a bad record.
// A case that has no subject strategy gets [TopicRecordName].
func OneOf[T any](cases ...TypeCase) codec.Codec[T] { return registry.OneOf[T](cases) }

// A TypeCase is one of the types of [OneOf].
type TypeCase = registry.Case

// Case makes a case of a codec from package avro, protobuf or jsonschema.
func Case[E any](c codec.Codec[E]) TypeCase { return registry.NewCase(c) }

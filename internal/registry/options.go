package registry

import (
	"errors"
	"reflect"

	"github.com/wadi-streams/wadi/codec"
)

// An Option changes a codec's [Options].
type Option func(*Options)

// Options is what an app may say about a codec.
type Options struct {
	Dialect Dialect
	// Subject is nil for the dialect's own strategy.
	Subject    Strategy
	IDInHeader bool
	// Compress, if set, compresses the framed value at buf[start:].
	Compress   func(buf []byte, start int) ([]byte, error)
	References []Reference
	// Aliases are other names under which writers know the codec's types.
	Aliases []string
	// Branches holds the Go type of each branch of an Avro union that has one.
	Branches []Branch
}

// A Branch gives a Go type to the branches of unions that have a name.
type Branch struct {
	Name string
	Type reflect.Type
}

// Collect applies options to the defaults.
func Collect(options []Option) Options {
	o := Options{Dialect: confluent{}}
	for _, option := range options {
		option(&o)
	}
	return o
}

// IsGlue reports whether the codec uses AWS Glue's registry.
func (o Options) IsGlue() bool { return o.Dialect != confluent{} }

// A Strategy names the subject of a schema, given the name of its type.
type Strategy func(field codec.Field, name string) (string, error)

// RecordName is the [Strategy] that uses the type's name alone.
func RecordName(_ codec.Field, name string) (string, error) {
	if name == "" {
		return "", errors.New("its subject is named after its type, which has no name: use an Avro record, or give the JSON Schema a title")
	}
	return name, nil
}

// TopicRecordName is the [Strategy] that gives each type a subject in each topic.
func TopicRecordName(field codec.Field, name string) (string, error) {
	name, err := RecordName(field, name)
	return field.Topic + "-" + name, err
}

package registry

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// A Case is the codec of one type, with that type hidden.
type Case struct {
	goType  reflect.Type
	kind    *kind[any]
	mistake error
}

// NewCase returns the case of a format's codec.
func NewCase[E any](c codec.Codec[E]) Case {
	own, ours := c.(*Codec[E])
	switch {
	case ours && own.mistake != nil:
		return Case{mistake: own.mistake}
	case !ours || own.kinds[0].holds != nil:
		return Case{mistake: fmt.Errorf("the case %v needs a codec from package avro, protobuf or jsonschema", reflect.TypeFor[E]())}
	}
	return Case{goType: reflect.TypeFor[E](), kind: convert[any](own.kinds[0])}
}

// OneOf returns the codec of an interface that each case's type implements.
func OneOf[T any](cases []Case) *Codec[T] {
	if err := checkCases(reflect.TypeFor[T](), cases); err != nil {
		return &Codec[T]{mistake: fault.Haltf("registry.OneOf[%v]: %w", reflect.TypeFor[T](), err)}
	}
	c := &Codec[T]{serial: serials.Add(1)}
	for _, one := range cases {
		k := convert[T](one.kind)
		k.holds = func(value T) bool { return reflect.TypeOf(value) == one.goType }
		if k.Subject == nil {
			// Under the topic's subject, each type would be an incompatible version of the others.
			k.Subject = TopicRecordName
		}
		c.kinds = append(c.kinds, k)
	}
	return c
}

func checkCases(shared reflect.Type, cases []Case) error {
	if len(cases) == 0 {
		return errors.New("give it a case for each type")
	}
	types, names := map[reflect.Type]bool{}, map[string]bool{}
	for _, one := range cases {
		switch first := cases[0].kind; {
		case one.mistake != nil:
			return one.mistake
		case one.goType.Kind() == reflect.Interface || !one.goType.AssignableTo(shared):
			return fmt.Errorf("%v must be a concrete type that implements %v", one.goType, shared)
		case one.kind.schema.Name == "":
			return fmt.Errorf("the schema of %v has no name to know it by: use an Avro record, or give the JSON Schema a title", one.goType)
		case types[one.goType] || names[one.kind.schema.Name]:
			return fmt.Errorf("%v or %s is in two cases: give each its own Go type and its own schema", one.goType, one.kind.schema.Name)
		case one.kind.schema.Type != first.schema.Type || one.kind.Dialect != first.Dialect:
			return errors.New("give all its cases one format and one registry")
		}
		types[one.goType], names[one.kind.schema.Name] = true, true
	}
	return nil
}

// check reports what makes the codec unfit for a field.
func (c *Codec[T]) check(field codec.Field) error {
	if c.mistake == nil && field.IsKey && c.kinds[0].holds != nil {
		// Each type has its own id, which could not be told from another spelling of the same key.
		return fault.Haltf("registry.OneOf is only for values: give the keys of %s one type", field.Topic)
	}
	return c.mistake
}

func (c *Codec[T]) kindOf(field codec.Field, value T) (*kind[T], error) {
	if err := c.check(field); err != nil {
		return nil, err
	}
	for _, k := range c.kinds {
		if k.holds == nil || k.holds(value) {
			return k, nil
		}
	}
	return nil, fault.Haltf("registry.OneOf[%v] has no case for %v: add one", reflect.TypeFor[T](), reflect.TypeOf(value))
}

// convert gives a kind another Go type, which its values are known to have.
func convert[To, From any](k *kind[From]) *kind[To] {
	return &kind[To]{Format: converted[To, From]{k.Format}, Options: k.Options, serial: serials.Add(1), schema: k.schema}
}

type converted[To, From any] struct{ inner Format[From] }

func (c converted[To, From]) Append(field codec.Field, buf []byte, value To) ([]byte, error) {
	return c.inner.Append(field, buf, any(value).(From))
}

func (c converted[To, From]) Reader(writer Schema) (Read[To], Fit, error) {
	read, fit, err := c.inner.Reader(writer)
	return func(field codec.Field, payload []byte) (none To, _ error) {
		value, err := read(field, payload)
		if err != nil {
			return none, err
		}
		return any(value).(To), nil
	}, fit, err
}

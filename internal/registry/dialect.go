package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/wadi-streams/wadi/codec"
)

// A Dialect is one kind of registry, and the way that its serializers frame a payload. Its errors have their classes.
type Dialect interface {
	// Subject is where a schema goes if the app names no strategy.
	Subject(field codec.Field, own *Schema) string
	// Enter finds a schema under a subject, and registers it if it is missing and may be.
	Enter(ctx context.Context, r *Registry, subject string, own *Schema) (Entry, error)
	// Split parts a record's framing from its payload. Only Protobuf's framing is indexed: it names a message too.
	Split(field codec.Field, data []byte, indexed bool) (Frame, error)
	// Fetch returns the schema that an id names, or [ErrUnknown].
	Fetch(ctx context.Context, r *Registry, id ID) (Schema, error)
	// Has reports whether a subject exists.
	Has(ctx context.Context, r *Registry, subject string) (bool, error)
	// WrongRegistry is the remedy if the topic's producers use another registry.
	WrongRegistry() string
}

// ErrUnknown is a registry's answer that it has no schema with an id.
var ErrUnknown = errors.New("the registry does not have it")

// An Entry is a registered schema, as records name it: before their payload, or in a header.
type Entry struct{ Prefix, Header []byte }

// A Frame is a record's key or value, taken apart.
type Frame struct {
	ID ID
	// Prefix is all that comes before the payload, or stands for it in a header.
	Prefix   []byte
	InHeader bool
	Payload  []byte
}

// An ID names a writer's schema.
type ID struct {
	// Number is set unless UUID is.
	Number int
	UUID   [16]byte
	// Message is the index of a Protobuf message, as the dialect encodes it.
	Message string
}

func (id ID) String() string {
	if u := id.UUID; u != [16]byte{} {
		return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	}
	return fmt.Sprint(id.Number)
}

// The first bytes of each framing.
const (
	magicID, magicGUID = 0, 1
	// GlueMagic is the version of Glue's framing.
	GlueMagic = 3
)

// ErrNotFramed is the fault of bytes that no registry's serializer wrote.
var ErrNotFramed = errors.New("it does not start with a schema registry's header")

package control

import (
	"errors"
	"fmt"
)

// A Kind is a class of failure that a script may want to tell from the others. The zero Kind is any other.
type Kind string

// The kinds.
const (
	// Invalid means that the request makes no sense as it stands.
	Invalid Kind = "invalid"
	// Unreachable means that the app, or Kafka behind it, did not answer or refused the caller.
	Unreachable Kind = "unreachable"
	// Unhealthy means that the app answered, and needs a person.
	Unhealthy Kind = "unhealthy"
	// NotFound means that the app has no such thing.
	NotFound Kind = "not found"
)

// An Error is a failure that keeps its kind on its way to the caller.
type Error struct {
	Kind    Kind   `json:"kind,omitempty"`
	Message string `json:"message"`
	cause   error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// Errorf is [fmt.Errorf] for an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{k, err.Error(), err}
}

// KindOf returns the kind of an error.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return ""
}

// Package fault says whose fault an error is, which decides what happens next.
// An error from a handler that has no class is its record's fault; anywhere
// else it is an outage.
package fault

import (
	"errors"
	"fmt"
	"slices"
)

// Class is a kind of failure.
type Class int

const (
	// None is the class of an unmarked error.
	None Class = iota
	// Outage is a fault of the infrastructure: back off and try again.
	Outage
	// Halt needs a person: a mistake in the app, or state that cannot be trusted.
	Halt
)

type classed struct {
	error
	class Class
	// redacted is set by Haltf.
	redacted string
}

func (c classed) Unwrap() error { return c.error }

// Mark gives err a class, unless it is nil or has one.
func Mark(class Class, err error) error {
	if err == nil || Of(err) != None {
		return err
	}
	return classed{error: err, class: class}
}

// Haltf returns an error of class Halt. Its text gives the cause and the remedy.
// Text from the app, which may quote a record, must be passed as an error: see [Redacted].
func Haltf(format string, args ...any) error {
	own := slices.Clone(args)
	for i, arg := range own {
		if _, foreign := arg.(error); foreign {
			own[i] = errLeftOut
		}
	}
	return classed{fmt.Errorf(format, args...), Halt, fmt.Errorf(format, own...).Error()}
}

var errLeftOut = errors.New("[left out]")

// Redacted returns a halt's text without that of the errors it was made from,
// and so without record data. It is empty unless err comes from [Haltf].
func Redacted(err error) string {
	c, _ := errors.AsType[classed](err)
	return c.redacted
}

// Of returns the class of err.
func Of(err error) Class {
	c, _ := errors.AsType[classed](err)
	return c.class
}

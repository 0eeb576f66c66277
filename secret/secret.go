// Package secret gives handlers a password or key that follows its rotation.
//
// An environment variable says where the secret is: the ARN of a secret in AWS Secrets Manager,
// or file:PATH. No error of this package is a record's fault, and none quotes a secret's content.
package secret

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/wadi-streams/wadi/internal/fault"
	refreshing "github.com/wadi-streams/wadi/internal/secret"
)

// A Secret is a value that is read when first needed. Declaring one does no I/O. It is safe for concurrent use.
type Secret[T any] struct {
	variable string
	form     refreshing.Form[T]
}

// Text declares a secret that is plain text, less any white space around it.
func Text(variable string) *Secret[string] { return &Secret[string]{variable, text{}} }

// JSON declares a secret that is JSON, which encoding/json decodes into a T.
func JSON[T any](variable string) *Secret[T] { return &Secret[T]{variable, document[T]{}} }

// Get returns the value, which is read again once it is a minute old. If that fails, the last value stays in use.
// Call it wherever the value is used, and do not change what it returns.
//
// If the secret has never been read, the error is an outage, as from wadi.Retry.
// If the variable names no secret, the error halts the task.
func (s *Secret[T]) Get(ctx context.Context) (value T, err error) {
	found, err := refreshing.Find(ctx, s.variable, s.form)
	if err != nil {
		return value, err
	}
	return found.Get(ctx)
}

// Refused says that another system did not accept the value, for the given cause. It reads the secret again,
// which may first wait for up to a second. Return its error, which is an outage, so that the record is tried again.
func (s *Secret[T]) Refused(ctx context.Context, cause error) error {
	found, err := refreshing.Find(ctx, s.variable, s.form)
	if err != nil {
		return err
	}
	refusal := fmt.Errorf("the secret that %s names was refused", s.variable)
	if cause != nil {
		refusal = fmt.Errorf("%w: %w", refusal, cause)
	}
	if err := found.Reread(ctx); err != nil {
		refusal = fmt.Errorf("%w; %w", refusal, err)
	}
	return fault.Mark(fault.Outage, refusal)
}

type text struct{}

func (text) Parse(data []byte) (string, error) {
	if len(data) == 0 {
		return "", errors.New("it is empty")
	}
	return string(data), nil
}

type document[T any] struct{}

// Parse leaves out the decoder's error, which may quote the secret.
func (document[T]) Parse(data []byte) (value T, err error) {
	if string(data) == "null" || json.Unmarshal(data, &value) != nil {
		return value, fmt.Errorf("it must be JSON that fits %T", value)
	}
	return value, nil
}

// Package registrytest holds what the tests of the registry codecs share.
package registrytest

import (
	"context"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
)

// The fields of topic t.
var (
	Keys   = codec.Field{Topic: "t", IsKey: true}
	Values = codec.Field{Topic: "t"}
)

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Start returns an empty registry, and a context whose codecs use it.
func Start(t testing.TB, options ...srfake.Option) (*srfake.Registry, context.Context) {
	fake := srfake.New(options...)
	t.Cleanup(fake.Close)
	return fake, Connect(t, settings.Registry{URL: fake.URL(), AutoRegister: true})
}

// Connect returns the context of a new sandbox.
func Connect(t testing.TB, s settings.Registry) context.Context {
	return registry.With(t.Context(), Must(registry.New(s, aws.Config{Region: "us-east-1"}, nil)))
}

// Unhex reads hexadecimal digits, with any spaces between them.
func Unhex(text string) []byte { return Must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

// Fails demands an error of the given class and text, which does not quote the word PAYLOAD.
func Fails(t testing.TB, err error, class fault.Class, text string) {
	t.Helper()
	if err == nil || fault.Of(err) != class || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "PAYLOAD") {
		t.Errorf("got class %d, %v; want class %d, %q", fault.Of(err), err, class, text)
	}
}

// ErrorOf drops a result.
func ErrorOf[T any](_ T, err error) error { return err }

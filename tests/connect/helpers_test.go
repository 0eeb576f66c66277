package connect

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
	"github.com/wadi-streams/wadi/internal/fault"
)

// A tester is a test, or a case of rapid's.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func encode[T any](t tester, c codec.Codec[T], field codec.Field, value T) []byte {
	t.Helper()
	data, err := c.Encode(context.Background(), field, nil, value)
	if err != nil {
		t.Fatalf("%+v: %v", value, err)
	}
	return data
}

func reads[T any](t tester, data []byte, want T) {
	t.Helper()
	got, err := connect.JSON[T]().Decode(context.Background(), codec.Field{}, data)
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); err != nil || diff != "" {
		t.Fatalf("%s: %v\n%s", data, err, diff)
	}
}

func refuses[T any](t *testing.T, data []byte, class fault.Class, words string) {
	t.Helper()
	got, err := connect.JSON[T]().Decode(t.Context(), codec.Field{}, data)
	if err == nil || fault.Of(err) != class || !strings.Contains(err.Error(), words) {
		t.Errorf("got %+v and %v of class %d, want class %d and %q", got, err, fault.Of(err), class, words)
	}
}

// Package example lets godoc examples use package local, which wants the t of a test.
package example

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
)

// A T has the methods of [testing.TB] that package local calls. It panics where a test would fail.
type T struct {
	testing.TB
	cleanups []func()
}

// End does what the end of a test does.
func (t *T) End() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

// TempDir implements [testing.TB].
func (t *T) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // The system clears what is left.
	return dir
}

// Cleanup implements [testing.TB].
func (t *T) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

// Context implements [testing.TB].
func (*T) Context() context.Context { return context.Background() }

// Output implements [testing.TB].
func (*T) Output() io.Writer { return io.Discard }

// Helper implements [testing.TB].
func (*T) Helper() {}

// Failed implements [testing.TB].
func (*T) Failed() bool { return false }

// Error implements [testing.TB].
func (*T) Error(args ...any) { panic(fmt.Sprint(args...)) }

// Errorf implements [testing.TB].
func (*T) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// Fatal implements [testing.TB].
func (*T) Fatal(args ...any) { panic(fmt.Sprint(args...)) }

// Fatalf implements [testing.TB].
func (*T) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// Package async is the few ways in which Wadi's goroutines wait for time and for each other.
package async

import (
	"context"
	"sync"
	"time"
)

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Start runs work in the background, and returns a function that ends its context and waits for it.
func Start(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// A Signal wakes one waiter, and remembers being raised until then.
type Signal chan struct{}

// NewSignal returns a lowered Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Lower forgets that the Signal was raised.
func (s Signal) Lower() {
	select {
	case <-s:
	default:
	}
}

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

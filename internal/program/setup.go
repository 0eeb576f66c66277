package program

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrSetupHung means that a hook is still running. A goroutine cannot be stopped, so its process must go.
var ErrSetupHung = errors.New("it ignored the end of its context and never returned, so its sandbox is replaced: pass the context to whatever the hook waits for")

// Setup holds the hooks that run once in a process.
type Setup struct {
	// mu is never held for a hook that has been given up, as the sandboxes of a local run share it.
	mu      sync.Mutex
	pending []func(context.Context) error
}

// Add appends a hook.
func (s *Setup) Add(hook func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, hook)
}

// Run runs, in order, the hooks that have not yet succeeded.
func (s *Setup) Run(ctx context.Context) error { return s.RunWithGrace(ctx, time.Second) }

// RunWithGrace is like Run, and says how long a hook has to return once ctx has ended.
func (s *Setup) RunWithGrace(ctx context.Context, grace time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for ; len(s.pending) > 0; s.pending = s.pending[1:] {
		if err := runHook(ctx, s.pending[0], grace); err != nil {
			return err
		}
	}
	return nil
}

// runHook keeps a hook that panics or hangs from looking like a record that does.
func runHook(ctx context.Context, hook func(context.Context) error, grace time.Duration) error {
	if ctx.Err() != nil {
		return errors.New("no time was left for it")
	}
	result := make(chan error, 1)
	go func() {
		err := errors.New("it ended its goroutine, as runtime.Goexit and t.Fatal do")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			result <- err
		}()
		err = hook(ctx)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		if err != nil {
			return fmt.Errorf("it ran out of time: %w", err)
		}
		return nil
	case <-time.After(grace):
		return ErrSetupHung
	}
}

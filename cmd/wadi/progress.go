package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// showProgress says what a long command is doing whenever that changes, and
// every ten seconds, until stop is called. One that is quick shows nothing.
func showProgress(ctx context.Context, out io.Writer, doing func(context.Context) string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		began, shownAt, shown := time.Now(), time.Now(), ""
		for {
			select {
			case <-time.After(1500 * time.Millisecond):
			case <-ctx.Done():
				return
			}
			if step := cmp.Or(doing(ctx), shown, "working"); ctx.Err() == nil && (step != shown || time.Since(shownAt) > 10*time.Second) {
				fmt.Fprintf(out, "[%v] %s\n", time.Since(began).Round(time.Second), step)
				shownAt, shown = time.Now(), step
			}
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}

// only is the progress of a command that has one step.
func only(step string) func(context.Context) string {
	return func(context.Context) string { return step }
}

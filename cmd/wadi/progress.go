package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

// showProgress says what a long command is doing whenever that changes, and
// every ten seconds, until stop is called. One that is quick shows nothing.
func showProgress(ctx context.Context, out io.Writer, doing func(context.Context) string) (stop func()) {
	return async.Start(ctx, func(ctx context.Context) {
		began, shownAt, shown := time.Now(), time.Now(), ""
		for async.Sleep(ctx, 1500*time.Millisecond) {
			if step := cmp.Or(doing(ctx), shown, "working"); ctx.Err() == nil && (step != shown || time.Since(shownAt) > 10*time.Second) {
				fmt.Fprintf(out, "[%v] %s\n", time.Since(began).Round(time.Second), step)
				shownAt, shown = time.Now(), step
			}
		}
	})
}

// only is the progress of a command that has one step.
func only(step string) func(context.Context) string {
	return func(context.Context) string { return step }
}

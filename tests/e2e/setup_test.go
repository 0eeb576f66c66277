package e2e

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wadi-streams/wadi/local"
)

func TestASetupHookThatHangsGetsItsSandboxReplaced(t *testing.T) {
	w := newWorld(t)
	var runs atomic.Int32
	shown := make(chan struct{})
	app := w.app(w.count)
	app.Setup(func(ctx context.Context) error {
		if runs.Add(1) == 1 {
			<-t.Context().Done()
			return errors.New("the test is over")
		}
		select {
		case <-shown:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	w.start(app, local.Partitions(1), local.Env("WADI_FUNCTION_TIMEOUT=3s"))
	w.send("a")
	w.eventually("the status has the cause", func() bool {
		tasks := w.Status().Tasks
		return len(tasks) == 1 && strings.Contains(tasks[0].Cause, "set-up hook failed: it ignored the end of its context")
	})
	close(shown)
	w.expect(map[string][]int64{"a": {1}})
}

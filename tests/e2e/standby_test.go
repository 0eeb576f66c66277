package e2e

import (
	"slices"
	"testing"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/state"
)

// lastEvent returns the latest that matches, once there is one.
func (w *world) lastEvent(what string, matches func(local.Event) bool) (found local.Event) {
	w.t.Helper()
	w.eventually(what, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, found = range slices.Backward(w.events) {
			if found.Lease != nil && matches(found) {
				return true
			}
		}
		return false
	})
	return found
}

func TestAKilledSandboxIsReplacedByItsStandby(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1), local.Env("WADI_STANDBY_MB=1", "WADI_LEASE_TIME=4s"))
	keys := spread(12_000, 12_000)
	w.send(keys...)
	w.quiet()
	stop := w.load(0)

	standby := w.lastEvent("the standby is ready", func(e local.Event) bool { return e.Lease.Standby && e.Report != nil })
	running := w.lastEvent("a lease runs", func(e local.Event) bool { return !e.Lease.Standby })
	w.forgetEvents()
	w.Lambda.Retire(running.Sandbox)
	next := w.lastEvent("the standby has run the task", func(e local.Event) bool {
		return e.Sandbox == standby.Sandbox && e.Report != nil && !e.Lease.Standby
	})
	if task := next.Report.Tasks[0]; task.Outcome != lease.OK || task.Base != state.Warm || task.Replayed >= int64(len(keys)) {
		t.Errorf("the standby reported %+v", task)
	}
	w.expectCounts(append(keys, slices.Repeat([]string{keyOf(0)}, int(stop()))...))
}

package sim

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wadi-streams/wadi/coordinator/schedule"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
)

// tell runs a story under several timings. It has no coordinator and no faults but its own, until it has been told.
// Then the world must come to rest with the right results.
func tell(t *testing.T, s setting, story func(*world)) {
	t.Parallel()
	dir := t.TempDir()
	for seed := range uint64(5) {
		o := simulate(t, seed, dir, output(), func(*rand.Rand) setting { return s }, func(w *world) {
			story(w)
			w.finish()
		})
		if o.complaint != nil {
			t.Fatalf("with the timing of seed %d: %v", seed, o.complaint)
		}
	}
}

// A held is a lease that a story has granted.
type held struct {
	*sandbox
	report *lease.Report
}

// grant runs the tasks of some scopes in a new sandbox.
func (w *world) grant(scopes ...manifest.Scope) *held {
	order := lease.Lease{ID: strconv.Itoa(len(w.sandboxes) + 1), Fingerprint: w.fingerprint, For: w.schedule.LeaseTime, CommitInterval: w.schedule.CommitInterval}
	for _, scope := range scopes {
		for _, id := range w.manifest.Tasks(scope) {
			order.Tasks = append(order.Tasks, lease.Task{TaskID: id, Role: lease.Run})
		}
	}
	h := &held{sandbox: w.newSandbox("story")}
	h.invoke(order, func(report *lease.Report, _ schedule.Failure) {
		h.report = report
		w.after(0, nil, "the story goes on", func() {})
	})
	return h
}

// reach runs the world until the lease's next step is a call whose label starts so.
func (h *held) reach(label string) *call {
	e := h.w.runUntil(time.Minute, func(e *event) bool { return e.owner == h.process && e.call != nil && strings.HasPrefix(e.label, label) })
	if e == nil {
		h.w.complain("the story does not hold: %s never came to %q", h.name, label)
		return &call{}
	}
	return e.call
}

// ends runs the world until the lease has ended, and expects each of its tasks to have one of the outcomes.
func (h *held) ends(outcomes ...lease.Outcome) []lease.TaskReport {
	h.w.runUntil(h.w.functionTimeout, func(*event) bool { return h.report != nil })
	if h.report == nil {
		h.w.complain("the story does not hold: %s gave no report", h.name)
		return nil
	}
	for _, task := range h.report.Tasks {
		if !slices.Contains(outcomes, task.Outcome) {
			h.w.complain("%v is %s (%s), not %v", task.TaskID, task.Outcome, task.Cause, outcomes)
		}
	}
	return h.report.Tasks
}

// lose has Kafka lose the next marker for a partition, or for "the group".
func (w *world) lose(marker string) {
	w.script = func(to string) bool {
		if to == marker {
			w.script = nil
		}
		return to == marker
	}
}

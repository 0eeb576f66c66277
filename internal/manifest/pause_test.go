package manifest

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/wadi-streams/wadi/internal/topology"
)

func TestPausesAndResumesActOnExactlyTheirTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := Manifest{Stages: []Stage{{Name: "a", Partitions: 12}, {Name: "ab", Partitions: 2}}}
		scopes := rapid.SampledFrom([]Scope{WholeApp, "a", "ab", "a/1", "a/10", "ab/0", "ab/1"})
		want := map[topology.TaskID]bool{}
		for _, pause := range rapid.SliceOf(rapid.Bool()).Draw(t, "pauses") {
			scope := scopes.Draw(t, "scope")
			if pause {
				m = m.Pausing(scope)
			} else {
				m = m.Resuming(scope)
			}
			for _, task := range m.Tasks(WholeApp) {
				if scope == WholeApp || string(scope) == task.Stage || string(scope) == task.String() {
					want[task] = pause
				}
				if _, got := m.Pause(task); got != want[task] {
					t.Fatalf("%v is paused: %t, under %q", task, got, m.Paused)
				}
			}
		}
	})
}

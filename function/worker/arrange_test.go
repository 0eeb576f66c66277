package worker

import (
	"fmt"
	"testing"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/topology"
)

func TestALeasesBlocks(t *testing.T) {
	for name, c := range map[string]struct {
		change func(parts []lease.Task)
		alone  bool
		want   string
	}{
		"all six":                   {func([]lease.Task) {}, false, "[s/0-7]"},
		"some are not opened":       {func(p []lease.Task) { p[1].Role, p[4].Role = lease.Watch, lease.Keep }, false, "[s/0-7]"},
		"some are only prepared":    {func(p []lease.Task) { p[4].Role, p[5].Role = lease.Prepare, lease.Prepare }, false, "[s/0-3]"},
		"some are leaving":          {func(p []lease.Task) { p[4].Leaving, p[5].Leaving = true, true }, false, "[s/0-3 s/4-5]"},
		"one is under suspicion":    {func(p []lease.Task) { p[2].Step = 32 }, false, "[s/2 s/0-1 s/3 s/4-5]"},
		"each needs a producer too": {func([]lease.Task) {}, true, "[s/0 s/1 s/2 s/3 s/4 s/5]"},
	} {
		var parts []lease.Task
		for partition := range int32(6) {
			parts = append(parts, lease.Task{TaskID: topology.TaskID{Stage: "s", Partition: partition}, Role: lease.Run})
		}
		c.change(parts)
		if got := fmt.Sprint(blocksOf(parts, func(string) int32 { return 6 }, func(string) bool { return c.alone })); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

package page

import (
	"cmp"
	"slices"

	"github.com/wadi-streams/wadi/coordinator"
)

const withheld = "The cause is left out, as it may quote a record: run `wadi status`, or read the coordinator's log."

// Redact leaves out of a status whatever a handler or a codec may have written.
// Such text comes only from a lease that failed.
func Redact(status coordinator.Status) coordinator.Status {
	status.Tasks = slices.Clone(status.Tasks)
	for i, task := range status.Tasks {
		if task.Cause != "" && task.Failures > 0 && task.Phase != coordinator.Queued && task.Phase != coordinator.Waiting {
			status.Tasks[i].Cause = cmp.Or(task.Redacted, withheld)
		}
	}
	return status
}

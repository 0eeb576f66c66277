package page

import (
	"slices"

	"github.com/wadi-streams/wadi/coordinator"
)

const withheld = "The cause is left out, as it may quote a record: run `wadi status`, or read the coordinator's log."

// Redact leaves out of a status whatever a handler or a codec may have written.
// A task's cause stays only as far as it is known to be Wadi's own.
func (h *History) Redact(status coordinator.Status) coordinator.Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	status.Tasks = slices.Clone(status.Tasks)
	for i, task := range status.Tasks {
		switch halt := h.halts[task.TaskID]; {
		case task.Cause == "" || task.Phase == coordinator.Waiting:
		case halt.Cause == task.Cause && halt.Redacted != "":
			status.Tasks[i].Cause = halt.Redacted
		default:
			status.Tasks[i].Cause = withheld
		}
	}
	return status
}

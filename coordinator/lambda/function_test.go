package lambda

import (
	"testing"

	"github.com/wadi-streams/wadi/coordinator/schedule"
)

func TestAProcessThatIsEndedFromOutsideDidNotDieOfItsHandler(t *testing.T) {
	for failure, want := range map[functionError]schedule.FailureKind{
		{"Runtime.ExitError", "Runtime exited with error: exit status 3"}:      schedule.Died,
		{"Runtime.OutOfMemory", "Runtime exited with error: signal: killed"}:   schedule.Died,
		{"Sandbox.Timedout", "Task timed out after 3.00 seconds"}:              schedule.Died,
		{"Runtime.ExitError", "Runtime exited with error: signal: killed"}:     schedule.Killed,
		{"Runtime.ExitError", "Runtime exited with error: signal: terminated"}: schedule.Killed,
		{"Sandbox.Failure", ""}:      schedule.Killed,
		{"errorString", "a mistake"}: schedule.Unknown,
	} {
		if got := failure.Kind(); got != want {
			t.Errorf("%v is of kind %d, want %d", failure, got, want)
		}
	}
}

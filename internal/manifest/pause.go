package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wadi-streams/wadi/internal/topology"
)

// A Scope is some of an app's tasks: all of them, "STAGE" or "STAGE/PARTITION".
type Scope string

// WholeApp is every task, those of later deploys too.
const WholeApp Scope = ""

// covers relies on no name holding a slash.
func (s Scope) covers(other Scope) bool {
	return s == WholeApp || s == other || strings.HasPrefix(string(other), string(s)+"/")
}

// Has reports whether a task is in the scope.
func (s Scope) Has(task topology.TaskID) bool { return s.covers(Scope(task.String())) }

// Cause explains the pause of this scope.
func (s Scope) Cause() string {
	if s == WholeApp {
		return "the app is paused: run `wadi resume` to go on"
	}
	return fmt.Sprintf("%s is paused: run `wadi resume %s` to go on", s, s)
}

// Tasks returns the recorded tasks in a scope, stage by stage.
func (m Manifest) Tasks(scope Scope) (tasks []topology.TaskID) {
	for _, stage := range m.Stages {
		for partition := range stage.Partitions {
			if id := (topology.TaskID{Stage: stage.Name, Partition: partition}); scope.Has(id) {
				tasks = append(tasks, id)
			}
		}
	}
	return tasks
}

// Pause returns the pause that a task is under, if any.
func (m Manifest) Pause(task topology.TaskID) (Scope, bool) {
	if i := slices.IndexFunc(m.Paused, func(s Scope) bool { return s.Has(task) }); i >= 0 {
		return m.Paused[i], true
	}
	return "", false
}

// Pausing returns the manifest with a scope paused.
func (m Manifest) Pausing(scope Scope) Manifest {
	if !slices.ContainsFunc(m.Paused, func(s Scope) bool { return s.covers(scope) }) {
		m.Paused = append(slices.DeleteFunc(slices.Clone(m.Paused), scope.covers), scope)
	}
	return m
}

// Resuming returns the manifest with a scope resumed. A wider pause goes on for its other parts.
func (m Manifest) Resuming(scope Scope) Manifest {
	pending := slices.Clone(m.Paused)
	for m.Paused = nil; len(pending) > 0; pending = pending[1:] {
		switch pause := pending[0]; {
		case scope.covers(pause):
		case !pause.covers(scope):
			m.Paused = append(m.Paused, pause)
		case pause == WholeApp:
			for _, stage := range m.Stages {
				pending = append(pending, Scope(stage.Name))
			}
		default:
			for _, task := range m.Tasks(pause) {
				pending = append(pending, Scope(task.String()))
			}
		}
	}
	return m
}

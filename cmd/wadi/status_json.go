package main

import (
	"strings"

	"github.com/wadi-streams/wadi/internal/status"
)

// statusJSON adds what only this command knows: how its user names the app.
type statusJSON struct {
	status.App
	Healthy  bool       `json:"healthy"`
	Commands []string   `json:"commands,omitempty"`
	Tasks    []taskJSON `json:"tasks"`
}

type taskJSON struct {
	status.Task
	Commands []string `json:"commands,omitempty"`
}

func (t *target) withCommands(app status.App) statusJSON {
	out := statusJSON{App: app, Healthy: app.Healthy(), Commands: t.commandsIn(strings.Join(app.Halts, "\n")), Tasks: []taskJSON{}}
	for _, task := range app.Tasks {
		out.Tasks = append(out.Tasks, taskJSON{task, t.commandsIn(trustedCause(task))})
	}
	return out
}

package wadi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/topology"
)

// An App is a set of stages. Building one must do no I/O, as that code also
// runs when the app is deployed; open connections in [App.Setup].
type App struct {
	name   string
	stages []stage
	setup  program.Setup
}

type stage struct {
	name  string
	parts []StagePart
}

// New returns an empty app. The name is its application id on the local
// runner; a deployment supplies its own.
func New(name string) *App { return &App{name: name} }

// Stage adds handlers that share inputs and stores. The inputs must have the
// same number of partitions, and each partition number is one task, which
// takes its inputs' records in timestamp order.
func (a *App) Stage(name string, parts ...StagePart) {
	a.stages = append(a.stages, stage{name, slices.Clone(parts)})
}

// Setup adds a hook that runs once in each sandbox, before its first record.
// If the hook fails, it is run again later. Its context ends when it returns.
func (a *App) Setup(hook func(context.Context) error) { a.setup.Add(hook) }

// Compile reports every mistake in the app. Its first result is for Wadi's runners.
func (a *App) Compile() (*program.Program, error) {
	p := &program.Program{Topology: topology.Topology{App: a.name}, Setup: &a.setup}
	var built []*program.Builder
	for _, s := range a.stages {
		built = append(built, program.Build(s.name, s.parts))
	}
	program.PlanKeys(built)
	program.PlanTime(built)
	var mistakes []error
	for _, s := range built {
		p.Topology.Stages, p.Stages = append(p.Topology.Stages, s.Described), append(p.Stages, s.Code)
		mistakes = append(mistakes, s.Mistakes...)
	}
	for _, topic := range p.Topics() {
		if topic.Repartition {
			if p.Topology.Repartitions == nil {
				p.Topology.Repartitions = map[string]int32{}
			}
			p.Topology.Repartitions[topic.Name] = topic.Partitions
		}
	}
	if err := errors.Join(append(mistakes, p.Topology.Validate())...); err != nil {
		return nil, fmt.Errorf("app %q has mistakes:\n%w", a.name, err)
	}
	return p, nil
}

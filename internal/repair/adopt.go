package repair

import (
	"errors"
	"fmt"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// manifestOnly is a remedy that needs to know nothing else.
type manifestOnly struct{}

func (manifestOnly) needs(manifest.Manifest) needs { return needs{} }

// AdoptStore gives a store's state to a new name. Its changelog keeps the old one.
type AdoptStore struct {
	manifestOnly
	Old, New string
}

func (a AdoptStore) String() string { return "wadi adopt store " + a.Old + " " + a.New }

func (a AdoptStore) plan(f facts) (Plan, error) {
	if err := topology.CheckName("store", a.New); err != nil {
		return Plan{}, err
	}
	store, _, found := f.manifest.Store(a.Old)
	heir, _, taken := f.manifest.Store(a.New)
	p := newPlan(f)
	switch {
	case taken && (a.Old == a.New || (!found && heir.Changelog == topology.Changelog(f.app, a.Old))):
		return p, nil
	case !found:
		return Plan{}, noStore(f.manifest, a.Old)
	case taken:
		return Plan{}, fmt.Errorf("store %q has state of its own: deploy the code without %q, run `wadi drop store %s`, and then run this again", a.New, a.Old, a.New)
	}
	p.step("give the state of store %q to store %q, still in topic %s", a.Old, a.New, store.Changelog)
	p.note("Only code that has store %q can run from then on.", a.New)
	for _, stage := range p.next.Stages {
		for i := range stage.Stores {
			if stage.Stores[i] == store {
				stage.Stores[i].Name = a.New
			}
		}
	}
	if to, moves := p.next.Moves[a.Old]; moves {
		delete(p.next.Moves, a.Old)
		p.next.Moves[a.New] = to
	}
	return p, nil
}

// AdoptStage lets a stage take over another's stores, although it reads other topics.
type AdoptStage struct {
	manifestOnly
	Old, New string
}

func (a AdoptStage) String() string { return "wadi adopt stage " + a.Old + " " + a.New }

// plan only permits the move. The coordinator makes it, for the stores that a deploy does move.
func (a AdoptStage) plan(f facts) (Plan, error) {
	if err := topology.CheckName("stage", a.New); err != nil {
		return Plan{}, err
	}
	stage, found := f.manifest.Stage(a.Old)
	if !found {
		var names []string
		for _, stage := range f.manifest.Stages {
			names = append(names, stage.Name)
		}
		return Plan{}, control.NotFound.Errorf("the app has no stage %q: it has %s", a.Old, list(names))
	}
	p := newPlan(f)
	for _, store := range stage.Stores {
		if a.New == a.Old || p.next.Moves[store.Name] == a.New {
			continue
		}
		if p.next.Moves == nil {
			p.next.Moves = map[string]string{}
		}
		p.step("let stage %q take over store %q from stage %q", a.New, store.Name, a.Old)
		p.next.Moves[store.Name] = a.New
	}
	return p, nil
}

// AdoptDeployment gives the application id to another deployment.
type AdoptDeployment struct {
	manifestOnly
	Name string
}

func (a AdoptDeployment) String() string { return "wadi adopt deployment " + a.Name }

func (a AdoptDeployment) plan(f facts) (Plan, error) {
	if a.Name == "" {
		return Plan{}, errors.New("the deployment's name is empty: give the one that its coordinator logged")
	}
	p := newPlan(f)
	if was := f.manifest.Deployment; was != a.Name {
		p.step("take application id %q from deployment %q, and give it to %q", f.app, was, a.Name)
		p.note("Stop the coordinators of %q: while one holds the consumer group, the new one stands by.", was)
		p.next.Deployment = a.Name
	}
	return p, nil
}

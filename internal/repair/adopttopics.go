package repair

import (
	"context"
	"fmt"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// AdoptTopics has the coordinator rebuild a lost manifest. It is the one remedy that needs none.
type AdoptTopics struct{ manifest.Adoption }

func (a AdoptTopics) String() string {
	command := "wadi adopt topics"
	for _, store := range a.Stores() {
		command += " " + store + "=" + a.Changelogs[store]
	}
	return command
}

func (a AdoptTopics) needs(manifest.Manifest) (n needs) {
	for _, changelog := range a.Changelogs {
		if changelog != "" {
			n.changelogs = append(n.changelogs, changelog)
		}
	}
	return n
}

func (a AdoptTopics) plan(f facts) (Plan, error) {
	if _, exists := f.topics[topology.ManifestTopic(f.app)]; !exists {
		return Plan{}, control.NotFound.Errorf("topic %s does not exist: check the id and the brokers, or start a coordinator, which creates it", topology.ManifestTopic(f.app))
	}
	p := newPlan(f)
	p.step("have the coordinator rebuild the manifest, and go on from the offsets of group %q", f.app)
	owners := map[string]string{}
	for _, store := range a.Stores() {
		if err := topology.CheckName("store", store); err != nil {
			return Plan{}, err
		}
		changelog := a.Changelogs[store]
		switch _, exists := f.topics[changelog]; {
		case changelog == "":
			p.step("start store %q empty", store)
		case !exists:
			return Plan{}, control.NotFound.Errorf("topic %q does not exist: give the changelog of store %q, or %s= to start it empty", changelog, store, store)
		case !manifest.IsChangelog(f.app, changelog):
			return Plan{}, fmt.Errorf("topic %q is no changelog of this app: those are named %s", changelog, topology.Changelog(f.app, "STORE"))
		case owners[changelog] != "":
			return Plan{}, fmt.Errorf("stores %q and %q cannot share topic %q", owners[changelog], store, changelog)
		default:
			p.step("take the state of store %q from topic %s", store, changelog)
			owners[changelog] = store
		}
	}
	p.note("Pauses are forgotten. A task that has no offset halts until `wadi accept-loss` gives it one.")
	return p, nil
}

func (r *Repairer) previewAdoption(ctx context.Context, adopt *AdoptTopics) (Plan, error) {
	current, err := r.manifest.Read(ctx)
	if err != nil {
		return Plan{}, control.Unreachable.Errorf("%w", err)
	}
	if current.Revision > 0 && current.Adoption == nil {
		return Plan{}, manifest.ErrHasManifest
	}
	topics, err := r.manifest.Describe(ctx, current, append(adopt.needs(current).changelogs, topology.ManifestTopic(r.app))...)
	if err != nil {
		return Plan{}, err
	}
	return adopt.plan(facts{app: r.app, manifest: current, topics: topics})
}

package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
)

// Pauses is what a pause or a resume comes to.
type Pauses struct {
	App string `json:"app"`
	// Changed counts the tasks that were paused or resumed, and Paused is all that is paused now.
	Changed int              `json:"changed"`
	Paused  []manifest.Scope `json:"paused"`
}

// Pause records a pause, and fences its tasks: once it returns, none of them commits.
func (r *Repairer) Pause(ctx context.Context, scopes []manifest.Scope) (Pauses, error) {
	pauses, m, err := r.changePauses(ctx, scopes, manifest.Manifest.Pausing)
	for _, scope := range scopes {
		if err == nil {
			err = r.manifest.Fence(ctx, m.Tasks(scope))
		}
	}
	return pauses, err
}

// Resume lifts a pause.
func (r *Repairer) Resume(ctx context.Context, scopes []manifest.Scope) (Pauses, error) {
	pauses, _, err := r.changePauses(ctx, scopes, manifest.Manifest.Resuming)
	return pauses, err
}

func (r *Repairer) changePauses(ctx context.Context, scopes []manifest.Scope, change func(manifest.Manifest, manifest.Scope) manifest.Manifest) (Pauses, manifest.Manifest, error) {
	was, err := r.read(ctx)
	if err != nil {
		return Pauses{}, was, err
	}
	for _, scope := range scopes {
		if scope != manifest.WholeApp && len(was.Tasks(scope)) == 0 && !slices.Contains(was.Paused, scope) {
			return Pauses{}, was, control.NotFound.Errorf("the app has no stage or task %q: it has %s", scope, list(taskRanges(was)))
		}
	}
	changed := func(m manifest.Manifest) manifest.Manifest {
		for _, scope := range scopes {
			m = change(m, scope)
		}
		return m
	}
	next := changed(was)
	if !slices.Equal(next.Paused, was.Paused) {
		next, err = persist(ctx, func() (manifest.Manifest, error) {
			edit, err := r.manifest.Edit(ctx)
			if err != nil {
				return was, err
			}
			was = edit.Current
			return changed(was), edit.Write(ctx, changed(was), nil)
		})
	}
	pauses := Pauses{App: r.app, Paused: next.Paused}
	for _, task := range next.Tasks(manifest.WholeApp) {
		_, before := was.Pause(task)
		if _, after := next.Pause(task); before != after {
			pauses.Changed++
		}
	}
	return pauses, next, err
}

func taskRanges(m manifest.Manifest) (ranges []string) {
	for _, stage := range m.Stages {
		ranges = append(ranges, fmt.Sprintf("%s/0 to %[1]s/%d", stage.Name, stage.Partitions-1))
	}
	return ranges
}

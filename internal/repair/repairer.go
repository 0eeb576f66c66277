package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Snapshots is the bucket, whose folders are an app and within it each stage.
type Snapshots interface {
	Count(ctx context.Context, folder string) (int, error)
	Clear(ctx context.Context, folder string) error
}

// A Repairer applies remedies to one app.
type Repairer struct {
	// Doing is told each step of Apply as it begins.
	Doing func(step string)

	client    *kafka.Client
	fetcher   *kafka.Fetcher
	manifest  *manifest.Topic
	app       string
	snapshots Snapshots
}

// New returns the repairer of an application id. With nil snapshots, those of deleted state stay in the bucket.
func New(client *kafka.Client, fetcher *kafka.Fetcher, app string, snapshots Snapshots) *Repairer {
	return &Repairer{func(string) {}, client, fetcher, manifest.NewTopic(client, fetcher, app), app, snapshots}
}

// Preview returns what a remedy would do now. It changes nothing, and fences nobody.
func (r *Repairer) Preview(ctx context.Context, remedy Remedy) (Plan, error) {
	if adopt, lost := remedy.(*AdoptTopics); lost {
		return r.previewAdoption(ctx, adopt)
	}
	current, err := r.read(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, err := r.plan(ctx, remedy, current, r.client.Committed)
	if !interrupted(current, remedy) {
		if current.Held != "" && len(plan.Steps) > 0 {
			plan.note("This takes the place of an unfinished one (%s).", current.Held)
		}
		return plan, err
	}
	// Whatever has changed since, the hold of an earlier run must not be left without a remedy.
	if err != nil {
		plan.note("Nothing else can be done: %v.", err)
	}
	plan.App = r.app
	plan.step("lift the hold left by an earlier run")
	return plan, nil
}

// Apply plans the remedy again once no task can commit, carries that plan out, and returns it.
func (r *Repairer) Apply(ctx context.Context, remedy Remedy) (Plan, error) {
	preview, err := r.Preview(ctx, remedy)
	if err != nil || len(preview.Steps) == 0 {
		return preview, err // A mistaken command disturbs no task.
	}
	// It takes no hold: no task runs without a manifest, and a hold that was lifted would leave an empty one.
	if adopt, lost := remedy.(*AdoptTopics); lost {
		return persist(ctx, func() (Plan, error) { return preview, r.manifest.Adopt(ctx, adopt.Adoption) })
	}
	current, err := r.read(ctx)
	if err != nil {
		return Plan{}, err
	}
	if task := remedy.needs(current).only; task != nil {
		return persist(ctx, func() (Plan, error) { return r.asTask(ctx, remedy, *task) })
	}
	plan, err := persist(ctx, func() (Plan, error) { return r.underHold(ctx, remedy) })
	if err != nil {
		return Plan{}, errors.Join(err, r.release(ctx, remedy))
	}
	return plan, nil
}

// persist repeats an attempt that the coordinator, a lease or another command has
// fenced in turn. Its pauses vary widely, so that one of two commands gets to finish.
func persist[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	const attempts = 10
	pace := &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.9, MaxInterval: 8 * time.Second}
	return backoff.Retry(ctx, func() (T, error) {
		result, err := attempt()
		switch {
		case kafka.Fenced(err), errors.Is(err, kerr.InvalidTxnState):
			return result, fmt.Errorf("something else keeps taking over, perhaps another command: run this again (%w)", err)
		case err != nil:
			return result, backoff.Permanent(err)
		}
		return result, nil
	}, backoff.WithBackOff(pace), backoff.WithMaxTries(attempts))
}

// asTask does as a lease does: it takes the task's own id, fences the wider blocks, reads what it will trust, and commits.
func (r *Repairer) asTask(ctx context.Context, remedy Remedy, task topology.TaskID) (Plan, error) {
	r.Doing("stopping task " + task.String())
	path := slices.Collect(topology.Path(task))
	producer, err := r.client.Fence(ctx, checkpoint.TransactionalID(r.app, path[0]))
	if err == nil {
		err = r.manifest.FenceBlocks(ctx, path[1:])
	}
	if err != nil {
		return Plan{}, err
	}
	current, err := r.read(ctx)
	if err != nil {
		return Plan{}, err
	}
	if *remedy.needs(current).only != task || len(current.Unfenced) > 0 {
		return Plan{}, errors.New("a deploy is under way: run this again")
	}
	plan, err := r.plan(ctx, remedy, current, producer.Offsets)
	if err != nil {
		return Plan{}, err
	}
	return plan, producer.Commit(ctx, kafka.Transaction{Group: r.app, Offsets: plan.offsets})
}

// underHold stops and fences every task, plans, deletes, and last commits the
// manifest and the offsets together, which lifts the hold.
//
// A kill leaves the hold, whose text says to run the command again. Lifting it
// early is safe too: until the last step the manifest names the old changelogs,
// so a stage whose changelog is gone halts.
func (r *Repairer) underHold(ctx context.Context, remedy Remedy) (Plan, error) {
	r.Doing("stopping every task")
	edit, err := r.manifest.Edit(ctx)
	if err != nil {
		return Plan{}, err
	}
	if edit.Current.Revision == 0 {
		return Plan{}, fmt.Errorf("the manifest has just been deleted, or %w: run this again", manifest.ErrBehind)
	}
	held := edit.Current
	held.Held, held.Unfenced = holdOf(remedy), held.AllTasks()
	if err := edit.Write(ctx, held, nil); err != nil {
		return Plan{}, err
	}
	r.Doing("waiting for open transactions, and planning again")
	plan, err := r.plan(ctx, remedy, edit.Current, edit.Offsets)
	if err != nil {
		return Plan{}, err
	}
	if plan.snapshots != "" {
		r.Doing("deleting the snapshots")
		if err := r.snapshots.Clear(ctx, plan.snapshots); err != nil {
			return Plan{}, fmt.Errorf("delete the snapshots: %w", err)
		}
	}
	for i, topic := range plan.doomed {
		r.Doing(fmt.Sprintf("deleting topic %s (%d of %d)", topic.Name, i+1, len(plan.doomed)))
		if err := r.client.Delete(ctx, topic); err != nil {
			return Plan{}, err
		}
	}
	r.Doing("committing")
	plan.next.Held = ""
	return plan, edit.Write(ctx, plan.next, plan.offsets)
}

// release lets the app go on after a failure or an interrupt.
func (r *Repairer) release(ctx context.Context, remedy Remedy) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	edit, err := r.manifest.Edit(ctx)
	if err == nil && interrupted(edit.Current, remedy) {
		next := edit.Current
		next.Held = ""
		err = edit.Write(ctx, next, nil)
	}
	if err != nil {
		return fmt.Errorf("the app may stay held until this is run again: %w", err)
	}
	return nil
}

func holdOf(remedy Remedy) string {
	return fmt.Sprintf("a repair has stopped every task: unless it is still running, finish it with `%v`", remedy)
}

func interrupted(m manifest.Manifest, remedy Remedy) bool { return m.Held == holdOf(remedy) }

func (r *Repairer) read(ctx context.Context) (manifest.Manifest, error) {
	current, err := r.manifest.Read(ctx)
	switch {
	case err != nil:
		err = control.Unreachable.Errorf("%w", err)
	case current.Revision == 0:
		err = control.NotFound.Errorf("no app has run with application id %q on this cluster, as topic %s holds no manifest: check the id and the brokers, or if it was lost, see `wadi status`", r.app, topology.ManifestTopic(r.app))
	case current.Adoption != nil:
		err = errors.New("the manifest was lost, and the coordinator has not yet rebuilt it: `wadi status` says why")
	}
	return current, err
}

func (r *Repairer) plan(ctx context.Context, remedy Remedy, m manifest.Manifest, offsets readOffsets) (Plan, error) {
	f, err := r.survey(ctx, m, remedy.needs(m), offsets)
	if err != nil {
		return Plan{}, err
	}
	plan, err := remedy.plan(f)
	if err != nil || plan.snapshots == "" {
		return plan, err
	}
	if r.snapshots == nil {
		plan.note("No bucket is set, so the snapshots under %s/ stay. They are never used again.", plan.snapshots)
		plan.snapshots = ""
		return plan, nil
	}
	count, err := r.snapshots.Count(ctx, plan.snapshots)
	if err != nil {
		return Plan{}, fmt.Errorf("list the snapshots (to leave them, set no bucket): %w", err)
	}
	plan.step("delete the snapshots under %s/ (%d objects)", plan.snapshots, count)
	return plan, nil
}

package tasks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
)

// closeEnough is a pass over the changelog so short that another would not shorten the handover.
const closeEnough = 100 * time.Millisecond

// open makes the task ready to process, unless the turn stops first or only prepares it.
func (r *run) open() (ready bool, err error) {
	began := time.Now()
	defer func() { r.report.Opening += time.Since(began) }()
	if err = r.catchUp(r.turn.Stop); err == nil && r.turn.Role != lease.Prepare {
		err = r.takeOver(r.turn.Stop)
		r.report.Blocked = errors.Is(err, errUnsettled)
	}
	if err != nil && r.turn.Stop.Err() != nil {
		r.report.Hydrating = true
		r.report.Cause = "the lease ended while the task was opening: " + err.Error()
		return false, nil
	}
	if err == nil && len(r.state.Stores) > 0 {
		r.log.Info("hydrated", "base", r.hydration.Base, "replayed", r.hydration.Replayed, "took", time.Since(began))
	}
	return err == nil && r.producer != nil, err
}

// saveHydration takes a snapshot if replay has used up the lease. The next one may land in another sandbox, and must get further.
func (r *run) saveHydration(ctx context.Context) error {
	if r.hydration.Replayed == 0 || r.commits > 0 || !errors.Is(context.Cause(r.turn.Stop), ErrTimeUp) {
		return nil
	}
	r.state.AwaitUpload(ctx)
	defer r.state.AwaitUpload(ctx)
	return r.state.Snapshot()
}

// catchUp hydrates before the fence, so that an earlier holder can work until this one is ready.
func (r *run) catchUp(ctx context.Context) error {
	if len(r.state.Stores) == 0 {
		return nil
	}
	for range 3 {
		began := time.Now()
		if err := r.hydrate(ctx, r.shared.Kafka.StableEnds, state.Target{}); err != nil || time.Since(began) < closeEnough {
			return err
		}
	}
	return nil
}

// takeOver fences, and only then reads what it will trust: the manifest, the
// offsets and the changelogs' ends. Nothing else can move them from here on.
func (r *run) takeOver(ctx context.Context) error {
	producer, err := r.shared.Kafka.TakeOver(ctx, checkpoint.TransactionalID(r.shared.Program.Topology.App, topology.BlockOf(r.id, 1)), r.fenced)
	if err != nil {
		return err
	}
	r.fenced = producer
	if producer.Finished() {
		r.log.Warn("committed the rest of a transaction that Kafka had committed in part")
	}
	var current manifest.Manifest
	var left leftovers
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) { current, err = r.admittingManifest(readCtx); return err })
	reads.Go(func() (err error) { left, err = r.findLeftovers(readCtx, producer); return err })
	if err := reads.Wait(); err != nil {
		return err
	}
	offsets, err := r.endLeftovers(ctx, producer, left, current.Committed)
	if err != nil {
		return err
	}
	inputs := r.stage.InputsOf(r.id.Partition)
	for _, input := range inputs {
		if _, found := offsets[input]; !found {
			return manifest.NoOffset(input)
		}
	}
	r.committed = checkpoint.OfTask(offsets, inputs)
	if err := r.hydrateToProof(ctx, producer); err != nil {
		return err
	}
	r.producer = producer
	return nil
}

// admittingManifest returns the manifest if it lets the task commit.
func (r *run) admittingManifest(ctx context.Context) (manifest.Manifest, error) {
	current, err := r.shared.Manifest.Read(ctx)
	if err == nil {
		err = current.Admits(r.shared.Fingerprint)
	}
	pause, paused := current.Pause(r.id)
	switch stage, _ := current.Stage(r.id.Stage); {
	case err != nil:
	case paused:
		err = errors.New(pause.Cause())
	case !r.Fits(stage):
		err = errors.New("the manifest changed while the task was opening")
	}
	return current, err
}

type endsOf func(context.Context, ...kafka.Partition) (map[kafka.Partition]int64, error)

func (r *run) hydrate(ctx context.Context, read endsOf, target state.Target) error {
	own, globals := r.stage.ChangelogsOf(r.id.Partition), r.stage.GlobalPartitions()
	logs := &changelogs{shared: r.shared, topics: r.turn.Topics, fetchBytes: r.fetchBytes(), partitions: slices.Concat(own, globals)}
	target.AsOf = time.Now()
	ends, ownErr := read(ctx, own...)
	globalEnds, globalErr := r.shared.Kafka.StableEnds(ctx, globals...)
	if err := errors.Join(ownErr, globalErr); err != nil {
		return err
	}
	maps.Copy(ends, globalEnds)
	r.globalsAt = target.AsOf
	for _, partition := range logs.partitions {
		target.Ends = append(target.Ends, ends[partition])
	}
	return explainLostHead(r.hydrateOpenly(ctx, logs, target), r.state, own)
}

package manifest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Settled is a topology's footing once the manifest agrees with it.
type Settled struct {
	Manifest Manifest
	Topics   kafka.Topics
	// Offsets holds the group's offsets, which running tasks may since have passed.
	Offsets kafka.Offsets
	// Halts holds, by stage, why it cannot run.
	Halts map[string]error
}

// Settle creates the changelogs that a topology lacks, commits the start
// offsets of new inputs, records the topology, and fences the tasks of the one before.
func (t *Topic) Settle(ctx context.Context, app topology.Topology, deployment string) (Settled, error) {
	var edit *Edit
	// One pass each to create repartition topics and changelogs, take the edit, write, and confirm.
	for range 6 {
		current, err := t.readOrMend(ctx)
		if err == nil && current.Revision == 0 {
			current, err = t.restore(ctx)
		}
		if err != nil {
			return Settled{}, err
		}
		t.remember(current)
		if current.Held != "" {
			return Settled{}, fault.Haltf("%s", current.Held) // No survey, as its topics may be vanishing.
		}
		cluster, err := t.survey(ctx, current, app)
		if err != nil {
			return Settled{}, err
		}
		plan, err := Reconcile(current, app, deployment, cluster)
		switch {
		case err != nil:
		case len(plan.Create) > 0:
			for name, partitions := range plan.Create {
				create := t.client.CreateCompacted
				if app.IsRepartition(name) {
					create = t.client.CreateRepartition
				}
				err = errors.Join(err, create(ctx, name, partitions))
			}
		case !plan.Changed && len(current.Unfenced) == 0:
			return Settled{current, cluster.Topics, cluster.Offsets, plan.Halts}, nil
		case edit == nil || edit.Current.Revision != current.Revision:
			edit, err = t.Edit(ctx)
		default:
			err = t.apply(ctx, edit, plan)
		}
		if err != nil {
			return Settled{}, err
		}
	}
	return Settled{}, errors.New("the manifest keeps changing: another coordinator or command is at work")
}

// Verify returns the halts that Settle would find, and changes nothing.
func (t *Topic) Verify(ctx context.Context, current Manifest, app topology.Topology) error {
	cluster, err := t.survey(ctx, current, app)
	if err != nil {
		return err
	}
	plan, err := Reconcile(current, app, current.Deployment, cluster)
	for _, stage := range app.Stages {
		err = errors.Join(err, plan.Halts[stage.Name])
	}
	return err
}

func (t *Topic) remember(m Manifest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = m
}

// restore writes back the manifest that Settle saw last, if its topic has since been deleted.
func (t *Topic) restore(ctx context.Context) (Manifest, error) {
	t.mu.Lock()
	seen := t.seen
	t.mu.Unlock()
	if seen.Revision == 0 {
		return seen, nil
	}
	if err := t.client.CreateCompacted(ctx, t.partition().Topic, 1); err != nil {
		return Manifest{}, err
	}
	edit, err := t.Edit(ctx)
	if err != nil {
		return Manifest{}, err
	}
	if edit.Current.Revision == 0 {
		edit.Current.Revision, seen.Unfenced = seen.Revision, seen.AllTasks()
		err = edit.Write(ctx, seen, nil)
	}
	return edit.Current, err
}

func (t *Topic) apply(ctx context.Context, edit *Edit, plan Plan) error {
	byPosition := map[int64][]kafka.Partition{}
	for partition, position := range plan.Start {
		byPosition[position] = append(byPosition[position], partition)
	}
	offsets := kafka.Offsets{}
	for position, partitions := range byPosition {
		found, err := t.client.OffsetsAt(ctx, position, partitions...)
		if err != nil {
			return err
		}
		for partition, offset := range found {
			offsets[partition] = checkpoint.At(offset).Encode()
		}
	}
	return edit.Write(ctx, plan.Next, offsets)
}

func (t *Topic) survey(ctx context.Context, current Manifest, app topology.Topology) (cluster Cluster, err error) {
	if cluster.Topics, err = t.client.Topics(ctx, current.Topics(app)...); err != nil {
		return cluster, err
	}
	partitionsOf := func(topic string) []kafka.Partition {
		return kafka.Partitions(topic, int32(len(cluster.Topics[topic].Leaders)))
	}
	var read, unread []kafka.Partition
	for _, topic := range app.Inputs() {
		if _, _, recorded := current.Input(topic); recorded {
			read = append(read, partitionsOf(topic)...)
		} else {
			unread = append(unread, partitionsOf(topic)...)
		}
	}
	if cluster.Offsets, err = t.client.Committed(ctx, t.app, read); err != nil {
		return cluster, err
	}
	// An offset missed here would be overwritten by a start position, so these wait for open transactions.
	settled, err := t.client.Settled(ctx, t.app, unread)
	if err != nil {
		return cluster, err
	}
	maps.Copy(cluster.Offsets, settled)

	var internal []string
	var foreign []kafka.Partition
	for _, stage := range app.Stages {
		for _, store := range stage.Stores {
			name := current.Changelog(t.app, store.Name)
			if _, exists := cluster.Topics[name]; exists {
				internal = append(internal, name)
			}
			if _, _, known := current.Store(store.Name); !known {
				foreign = append(foreign, partitionsOf(name)...)
			}
		}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(app.Repartitions)), app.TimedTopics(), app.ClocksTopics()) {
		if _, exists := cluster.Topics[name]; exists && !slices.Contains(internal, name) {
			internal = append(internal, name)
		}
	}
	if cluster.Configs, err = t.client.Configs(ctx, internal...); err != nil {
		return cluster, err
	}
	ends, err := t.client.Ends(ctx, foreign...)
	cluster.Written = map[kafka.Partition]bool{}
	for partition, end := range ends {
		cluster.Written[partition] = end > 0
	}
	return cluster, err
}

package manifest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Cluster is what planning needs to know of Kafka.
type Cluster struct {
	Topics kafka.Topics
	// Offsets holds the group's offsets in the topology's inputs.
	Offsets kafka.Offsets
	// Configs holds the settings of Wadi's own topics, and of others that hold event times.
	Configs map[string]kafka.Config
	// Written says which partitions hold anything, in those of them that the manifest does not have.
	Written map[kafka.Partition]bool
	// Starts holds the first offsets of changelogs from which Kafka deletes.
	Starts map[kafka.Partition]int64
	// Unmended holds why settings could not be changed.
	Unmended map[kafka.Drift]error
	// Remains is surveyed only while the manifest is missing or being rebuilt.
	Remains Remains
}

func (c Cluster) partitions(topic string) []kafka.Partition {
	return kafka.Partitions(topic, int32(len(c.Topics[topic].Leaders)))
}

func (c Cluster) holdsAnything(topic string) bool {
	return slices.ContainsFunc(c.partitions(topic), func(p kafka.Partition) bool { return c.Written[p] })
}

// ErrBehind is the outage of a broker whose answer is known to be out of date.
var ErrBehind = errors.New("a broker is behind the others")

// Describe describes topics, and does not take one broker's word that any is missing or unlike the manifest's.
func (t *Topic) Describe(ctx context.Context, m Manifest, names ...string) (kafka.Topics, error) {
	recorded := m.recordedTopics()
	return t.client.ConfirmedTopics(ctx, func(topic kafka.Topic) bool {
		was, found := recorded[topic.Name]
		return !found || (topic.ID == was.ID && int32(len(topic.Leaders)) >= was.Partitions)
	}, names...)
}

// recordedTopics returns, by name, every topic whose id the manifest has.
func (m Manifest) recordedTopics() map[string]Position {
	positions := m.Positions()
	for _, stage := range m.Stages {
		positions = append(positions, stage.Globals...)
		for _, store := range stage.Stores {
			positions = append(positions, Position{Input{store.Changelog, store.ID}, stage.Partitions})
		}
	}
	recorded := map[string]Position{}
	for _, position := range positions {
		if position.Partitions > recorded[position.Topic].Partitions {
			recorded[position.Topic] = position
		}
	}
	return recorded
}

// shrunk reports a topic that is described with fewer partitions than it is known to have, as Kafka never takes any away.
func (m Manifest) shrunk(cluster Cluster) error {
	for name, was := range m.recordedTopics() {
		topic := cluster.Topics[name]
		n := int32(len(topic.Leaders))
		// A stateless stage's input may be re-created smaller. `wadi accept-loss` then records its id, and leaves the count.
		_, committed := cluster.Offsets[kafka.Partition{Topic: name, Index: n}]
		_, isInput := m.Position(name)
		_, reader, _ := m.Input(name)
		if n > 0 && topic.ID == was.ID && n < was.Partitions && (committed || !isInput || len(reader.Stores) > 0) {
			return errShrunk(topic, was.Partitions)
		}
	}
	return nil
}

func errShrunk(topic kafka.Topic, had int32) error {
	return fmt.Errorf("topic %q is described with %d of its %d partitions: %w", topic.Name, len(topic.Leaders), had, ErrBehind)
}

// survey reads what planning needs, and the settings of some further topics.
func (t *Topic) survey(ctx context.Context, current Manifest, app topology.Topology, further ...string) (Cluster, error) {
	cluster := Cluster{Unmended: map[kafka.Drift]error{}}
	var err error
	if cluster.Topics, err = t.Describe(ctx, current, append(current.Topics(app), further...)...); err != nil {
		return cluster, err
	}
	if cluster.Offsets, err = t.surveyOffsets(ctx, current, app, cluster); err != nil {
		return cluster, err
	}
	if err := t.surveyOwnTopics(ctx, current, app, &cluster, further); err != nil {
		return cluster, err
	}
	if current.Revision == 0 || current.Adoption != nil {
		cluster.Remains, err = t.surveyRemains(ctx, current, app, cluster)
	}
	return cluster, err
}

func (t *Topic) surveyOffsets(ctx context.Context, current Manifest, app topology.Topology, cluster Cluster) (kafka.Offsets, error) {
	var read, unread []kafka.Partition
	for _, topic := range app.Inputs() {
		position, _ := current.Position(topic)
		partitions := kafka.Partitions(topic, max(position.Partitions, int32(len(cluster.Topics[topic].Leaders))))
		if _, _, recorded := current.Input(topic); recorded {
			read = append(read, partitions...)
		} else {
			unread = append(unread, partitions...)
		}
	}
	offsets, err := t.client.Committed(ctx, t.app, read)
	if err != nil {
		return nil, err
	}
	// Whether an input is new hangs on these, so they wait for open transactions.
	settled, err := t.client.Settled(ctx, t.app, unread)
	maps.Copy(offsets, settled)
	return offsets, err
}

func (t *Topic) surveyOwnTopics(ctx context.Context, current Manifest, app topology.Topology, cluster *Cluster, further []string) (err error) {
	changelogs := current.Changelogs(app)
	data := slices.Concat(changelogs, slices.Collect(maps.Keys(app.Repartitions)), app.TimedTopics())
	names := slices.DeleteFunc(slices.Concat(data, app.ClocksTopics(), further), func(name string) bool { return cluster.Topics[name].Name == "" })
	if cluster.Configs, err = t.client.Configs(ctx, slices.Compact(slices.Sorted(slices.Values(names)))...); err != nil {
		return err
	}
	recorded := current.recordedTopics()
	var foreign, expiring []kafka.Partition
	for _, name := range slices.Compact(slices.Sorted(slices.Values(data))) {
		if _, found := recorded[name]; !found {
			foreign = append(foreign, cluster.partitions(name)...)
		}
		if cluster.Configs[name].Deletes && slices.Contains(changelogs, name) {
			expiring = append(expiring, cluster.partitions(name)...)
		}
	}
	if cluster.Starts, err = t.client.Starts(ctx, expiring...); err != nil {
		return err
	}
	ends, err := t.client.Ends(ctx, foreign...)
	cluster.Written = map[kafka.Partition]bool{}
	for partition, end := range ends {
		cluster.Written[partition] = end > 0
	}
	return err
}

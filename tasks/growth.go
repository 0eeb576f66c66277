package tasks

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
)

// fewPartitions is how many partitions an app may have for each commit to describe them all.
// With more, the blocks together would describe their square.
const fewPartitions = 256

// checkPartitions keeps out records that were placed after an input gained
// partitions: their keys' state is in other tasks.
func (s *Shared) checkPartitions(ctx context.Context, m manifest.Manifest, stage manifest.Stage, fetchedAt time.Time) error {
	if len(stage.Stores) == 0 {
		return nil
	}
	topics, _, err := s.topics.since(ctx, fetchedAt, func() (kafka.Topics, error) { return s.recount(ctx, m, s.topics.value) })
	if err != nil {
		return err
	}
	return stage.Check(nil, topics)
}

// recount returns the app's topics, with the inputs' partition counts as they are now.
func (s *Shared) recount(ctx context.Context, m manifest.Manifest, last kafka.Topics) (kafka.Topics, error) {
	partitions := 0
	for _, topic := range last {
		partitions += len(topic.Leaders)
	}
	if partitions <= fewPartitions {
		return s.describe(ctx, m)
	}
	var inputs []kafka.Topic
	for _, name := range s.Program.Topology.Inputs() {
		if topic, exists := last[name]; exists {
			inputs = append(inputs, topic)
		}
	}
	same, err := s.Kafka.NoneGrew(ctx, inputs)
	if same || err != nil {
		return last, err
	}
	return s.describe(ctx, m)
}

func (s *Shared) describe(ctx context.Context, m manifest.Manifest) (kafka.Topics, error) {
	return s.Manifest.Describe(ctx, m, m.Topics(s.Program.Topology)...)
}

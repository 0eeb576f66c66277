package tasks

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
)

// fewPartitions is how many partitions an app may have for each commit to describe them all.
// With more, the tasks together would describe their square.
const fewPartitions = 256

// checkPartitions keeps out records that were placed after an input gained
// partitions: their keys' state is in other tasks.
func (r *run) checkPartitions(ctx context.Context, fetchedAt time.Time) error {
	if len(r.stage.Stores) == 0 {
		return nil
	}
	topics, err := r.shared.countedSince(ctx, r.turn.Manifest, fetchedAt)
	if err != nil {
		return err
	}
	return r.stage.Check(nil, topics)
}

// countedSince returns the app's topics, with the inputs' partition counts as of a given time or later.
// Tasks that commit together share one request.
func (s *Shared) countedSince(ctx context.Context, m manifest.Manifest, since time.Time) (kafka.Topics, error) {
	s.describing.Lock()
	defer s.describing.Unlock()
	if s.countedAt.After(since) {
		return s.recent, nil
	}
	partitions := 0
	for _, topic := range s.recent {
		partitions += len(topic.Leaders)
	}
	if partitions <= fewPartitions {
		return s.describe(ctx, m)
	}
	var inputs []kafka.Topic
	for _, name := range s.Program.Topology.Inputs() {
		if topic, exists := s.recent[name]; exists {
			inputs = append(inputs, topic)
		}
	}
	askedAt := time.Now()
	same, err := s.Kafka.NoneGrew(ctx, inputs)
	switch {
	case err != nil:
		return nil, err
	case !same:
		return s.describe(ctx, m)
	}
	s.countedAt = askedAt
	return s.recent, nil
}

// describe describes the app's topics. The caller holds s.describing.
func (s *Shared) describe(ctx context.Context, m manifest.Manifest) (kafka.Topics, error) {
	askedAt := time.Now()
	topics, err := s.Kafka.Topics(ctx, m.Topics(s.Program.Topology)...)
	if err == nil {
		s.recent, s.countedAt = topics, askedAt
	}
	return topics, err
}

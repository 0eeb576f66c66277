package tasks

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/state"
)

// Shared is what all the tasks of one sandbox use.
type Shared struct {
	Program     *program.Program
	Fingerprint string
	Kafka       *kafka.Client
	Fetcher     *kafka.Fetcher
	Manifest    *manifest.Topic
	Host        *state.Host
	Compressor  kgo.Compressor
	Surveyor    *frontier.Surveyor
	MemoryBytes int64
	DiskBytes   int64
	Log         *slog.Logger

	configs   map[string]kafka.Config
	configsAt time.Time

	openOutputs openOutputs

	// recent is the last description of the app's topics, asked for at recentAt.
	describing sync.Mutex
	recent     kafka.Topics
	recentAt   time.Time
}

// Footing is the cluster as a lease finds it at its start.
type Footing struct {
	Manifest manifest.Manifest
	Topics   kafka.Topics
	configs  map[string]kafka.Config
}

// configLife is how long a change to a topic's limits may go unseen.
const configLife = 30 * time.Second

// Inspect reads the footing of a lease. It fails if the manifest does not admit this function.
func (s *Shared) Inspect(ctx context.Context) (f Footing, err error) {
	if f.Manifest, err = s.Manifest.Read(ctx); err != nil {
		return f, err
	}
	if err := f.Manifest.Admits(s.Fingerprint); err != nil {
		return f, err
	}
	app := s.Program.Topology
	if f.Topics, err = s.topicsSince(ctx, f.Manifest, time.Now()); err != nil {
		return f, err
	}
	written := slices.DeleteFunc(append(app.Outputs(), f.Manifest.Changelogs(app)...), func(name string) bool {
		_, exists := f.Topics[name]
		return !exists
	})
	if len(written) != len(s.configs) || time.Now().Round(0).Sub(s.configsAt) > configLife {
		if s.configs, err = s.Kafka.Configs(ctx, written...); err != nil {
			return f, err
		}
		s.configsAt = time.Now()
	}
	f.configs = s.configs
	return f, nil
}

// topicsSince describes the app's topics as of a given time or later. Tasks that commit together share one request.
func (s *Shared) topicsSince(ctx context.Context, m manifest.Manifest, since time.Time) (_ kafka.Topics, err error) {
	s.describing.Lock()
	defer s.describing.Unlock()
	if !s.recentAt.After(since) {
		s.recentAt = time.Now()
		if s.recent, err = s.Kafka.Topics(ctx, m.Topics(s.Program.Topology)...); err != nil {
			s.recentAt = time.Time{}
		}
	}
	return s.recent, err
}

// Stage returns a stage's entry in the manifest, if the stage can run.
func (s *Shared) Stage(f Footing, name string) (manifest.Stage, error) {
	described, _, declared := s.Program.Stage(name)
	stage, recorded := f.Manifest.Stage(name)
	if !declared || !recorded || !stage.Describes(described) {
		return stage, fault.Mark(fault.Outage, errNotRecorded)
	}
	for _, global := range stage.Globals {
		if topic := f.Topics[global.Topic]; topic.ID != global.ID || int32(len(topic.Leaders)) != global.Partitions {
			return stage, fault.Mark(fault.Outage, errNotRecorded)
		}
	}
	return stage, stage.Check(described.Outputs, f.Topics)
}

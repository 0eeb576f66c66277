package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/wadi-streams/wadi/internal/fault"
)

// Create creates a topic that keeps its records' timestamps, unless it exists, and waits until the cluster describes it.
func (c *Client) Create(ctx context.Context, name string, partitions int32, config map[string]*string) error {
	const clusterDefault = -1
	settings := map[string]*string{"message.timestamp.type": new("CreateTime")}
	maps.Copy(settings, config)
	_, err := retry(ctx, func() (Topic, error) {
		_, err := c.Admin.CreateTopic(ctx, partitions, clusterDefault, settings, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return Topic{}, err
		}
		topics, err := c.Topics(ctx, name)
		if _, described := topics[name]; err == nil && !described {
			err = kerr.UnknownTopicOrPartition
		}
		return topics[name], err
	})
	if err != nil {
		return fmt.Errorf("create topic %q with %d partitions: %w", name, partitions, err)
	}
	return nil
}

// CreateCompacted creates a compacted topic. It asks for no setting that a managed cluster refuses.
func (c *Client) CreateCompacted(ctx context.Context, name string, partitions int32) error {
	if err := c.Create(ctx, name, partitions, map[string]*string{"cleanup.policy": new("compact")}); err != nil {
		return fmt.Errorf("%w (or create it yourself, with cleanup.policy=compact)", err)
	}
	return nil
}

// EnsureCompacted creates a compacted topic if it is missing, and checks that
// it is one if it is there, which takes no right to create topics.
func (c *Client) EnsureCompacted(ctx context.Context, name string, partitions int32) error {
	topics, err := c.Topics(ctx, name)
	if err != nil {
		return err
	}
	if _, exists := topics[name]; !exists {
		return c.CreateCompacted(ctx, name, partitions)
	}
	configs, err := c.Configs(ctx, name)
	if config := configs[name]; err == nil && (!config.Compacts || config.Deletes) {
		return fault.Haltf("topic %q must have cleanup.policy=compact and nothing else, or Kafka will delete what Wadi keeps there: change that setting, or create the topic again with it", name)
	}
	return err
}

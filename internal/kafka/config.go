package kafka

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Config is the settings of a topic that bear on what Wadi may write and trust.
type Config struct {
	MaxBatchBytes int
	// Compacts and Deletes are the two parts of cleanup.policy.
	Compacts, Deletes bool
	// MaxAgeMs and MaxAheadMs bound a record's timestamp around the broker's clock.
	MaxAgeMs, MaxAheadMs int64
	// Restamps means that the broker puts its own time in place of a record's.
	Restamps bool
	// Expires means that retention.ms deletes records, if Deletes is set.
	Expires bool
	// Tombstones is delete.retention.ms.
	Tombstones time.Duration
	// MinInSync is min.insync.replicas, and Unclean is unclean.leader.election.enable.
	MinInSync int
	Unclean   bool
}

// DefaultConfig returns Kafka's defaults, with the loosest bounds on timestamps.
func DefaultConfig() Config { return configOf(nil) }

func configOf(values map[string]string) Config {
	const forever = int64(1) << 60
	number := func(name string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(values[name], 10, 64); err == nil {
			return min(n, forever)
		}
		return otherwise
	}
	skew := number("message.timestamp.difference.max.ms", forever)
	config := Config{
		MaxBatchBytes: int(number("max.message.bytes", 1048588)),
		Compacts:      strings.Contains(values["cleanup.policy"], "compact"),
		Deletes:       strings.Contains(values["cleanup.policy"], "delete"),
		Restamps:      values["message.timestamp.type"] == "LogAppendTime",
		Expires:       number("retention.ms", -1) >= 0,
		MaxAgeMs:      min(skew, number("message.timestamp.before.max.ms", forever)),
		MaxAheadMs:    min(skew, number("message.timestamp.after.max.ms", forever)),
		Tombstones:    time.Duration(min(number("delete.retention.ms", 86_400_000), 1<<42)) * time.Millisecond,
		MinInSync:     int(number("min.insync.replicas", 1)),
		Unclean:       values["unclean.leader.election.enable"] == "true",
	}
	if config.Restamps {
		config.MaxAgeMs, config.MaxAheadMs = forever, forever
	}
	return config
}

// Configs reads the settings of topics that exist.
func (c *Client) Configs(ctx context.Context, names ...string) (map[string]Config, error) {
	return retry(ctx, func() (map[string]Config, error) {
		described, err := c.describeConfigs(ctx, names...)
		if err != nil {
			return nil, fmt.Errorf("read the settings of %s: %w", strings.Join(names, ", "), err)
		}
		configs := map[string]Config{}
		for _, topic := range described {
			if topic.Err != nil {
				return nil, fmt.Errorf("read the settings of topic %q: %w", topic.Name, topic.Err)
			}
			values := map[string]string{}
			for _, setting := range topic.Configs {
				values[setting.Key] = setting.MaybeValue()
			}
			configs[topic.Name] = configOf(values)
		}
		return configs, nil
	})
}

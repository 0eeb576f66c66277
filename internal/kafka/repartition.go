package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// CreateRepartition creates a topic from which only [Client.Trim] deletes records.
func (c *Client) CreateRepartition(ctx context.Context, name string, partitions int32) error {
	return c.createOwn(ctx, name, partitions, map[string]*string{CleanupPolicy: new("delete"), RetentionMs: new("-1"), RetentionBytes: new("-1")})
}

// Trim deletes the records before the given offsets.
func (c *Client) Trim(ctx context.Context, before Offsets) error {
	var offsets kadm.Offsets
	for partition, offset := range before {
		offsets.AddOffset(partition.Topic, partition.Index, offset.At, -1)
	}
	answers, err := c.Admin.DeleteRecords(ctx, offsets)
	if err == nil {
		err = answers.Error()
	}
	if err != nil {
		return fmt.Errorf("delete the processed records of repartition topics: %w", explain(err))
	}
	return nil
}

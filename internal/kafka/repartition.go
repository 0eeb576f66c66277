package kafka

import "context"

// CreateRepartition creates a topic from which only [Client.Trim] deletes records.
func (c *Client) CreateRepartition(ctx context.Context, name string, partitions int32) error {
	return c.Create(ctx, name, partitions, map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1")})
}

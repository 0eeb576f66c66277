package kafka

import "context"

// CreateRepartition creates a topic from which only [Client.Trim] deletes records.
func (c *Client) CreateRepartition(ctx context.Context, name string, partitions int32) error {
	return c.createOwn(ctx, name, partitions, map[string]*string{CleanupPolicy: new("delete"), RetentionMs: new("-1"), RetentionBytes: new("-1")})
}

package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// AllTopics describes every topic that the client may know of.
func (c *Client) AllTopics(ctx context.Context) (Topics, error) {
	topics, err := retry(ctx, func() (Topics, error) {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.main())
		if err != nil {
			return nil, err
		}
		return topicsOf(response)
	})
	if err != nil {
		return nil, fmt.Errorf("list the topics: %w", err)
	}
	return topics, nil
}

// UsedID returns one of the transactional ids that has been fenced and has not yet
// expired, or "". Not every cluster can be asked, so "" proves nothing.
func (c *Client) UsedID(ctx context.Context, ids ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	described, _ := c.Admin.DescribeTransactions(ctx, ids...) // Any part of an answer will do.
	for _, id := range ids {
		if transaction, found := described[id]; found && transaction.Err == nil {
			return id
		}
	}
	return ""
}

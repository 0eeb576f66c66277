package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// ErrCannotTrim means that the cluster has no DeleteRecords.
var ErrCannotTrim = errors.New("the cluster cannot delete records on request, so repartition topics keep all that they are sent: " +
	"allow for their storage, or key the input so that the app needs none")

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
	switch {
	case unsupported(err):
		return ErrCannotTrim
	case err != nil:
		return fmt.Errorf("delete the processed records of repartition topics: %w", explain(err))
	}
	return nil
}

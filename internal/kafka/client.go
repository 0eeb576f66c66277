// Package kafka is Wadi's use of the Kafka protocol. franz-go keeps the
// connections and speaks the wire format; fetches and transactions are driven
// from here, so that all of a sandbox's tasks share a few connections and no
// client can revive a fenced producer on its own.
package kafka

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// laneCount is how many transactions can talk to one broker at once: a broker
// serves each connection one request at a time.
const laneCount = 4

// A Client is a few shared connections to each broker, opened on first use.
type Client struct {
	// Admin administers the cluster over the same connections.
	Admin *kadm.Client

	lanes    [laneCount]*kgo.Client
	nextLane atomic.Uint32

	mu     sync.Mutex
	topics Topics
}

// NewClient returns a client with the given [Options].
func NewClient(options []kgo.Opt) (*Client, error) {
	// These versions keep the first transaction protocol, which every broker
	// speaks. It commits offsets alone without a new epoch, and commits back to
	// back in a third of the time. Producer.Commit closes the gap that it leaves.
	versions := kversion.Stable()
	for key, version := range map[kmsg.Key]int16{
		kmsg.Produce: 11, kmsg.AddPartitionsToTxn: 3, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4, kmsg.OffsetFetch: 7,
	} {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	c := &Client{topics: Topics{}}
	for i := range c.lanes {
		lane, err := kgo.NewClient(append(slices.Clip(options), kgo.MaxVersions(versions))...)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("set up the Kafka client: %w", err)
		}
		c.lanes[i] = lane
	}
	c.Admin = kadm.NewClient(c.main())
	return c, nil
}

func (c *Client) main() *kgo.Client { return c.lanes[0] }

// Close closes the connections.
func (c *Client) Close() {
	for _, lane := range c.lanes {
		if lane != nil {
			lane.Close()
		}
	}
}

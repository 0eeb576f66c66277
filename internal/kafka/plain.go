package kafka

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/async"
)

// NewPlain returns a franz-go client that finds its own way, as a group's member must. It starts from a
// broker that has answered this client, and is cut off from any that the cluster drops. The caller closes it.
func (c *Client) NewPlain(options ...kgo.Opt) (*kgo.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	steering := []kgo.Opt{kgo.Dialer(c.dialListed), kgo.WithHooks(&heartbeats{client: c})}
	if c.seed != "" {
		steering = append(steering, kgo.SeedBrokers(c.seed))
	}
	plain, err := kgo.NewClient(slices.Concat(c.options, steering, options)...)
	if err == nil {
		c.plain = append(c.plain, plain)
	}
	return plain, err
}

// reseed gives the plain clients an address that has just answered, unless theirs is still good.
func (c *Client) reseed(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seed == address || (c.seed != "" && !c.brokers.doubted(c.seed) && c.brokers.lifeOf(c.seed).Err() == nil) {
		return
	}
	c.seed = address
	for _, plain := range c.plain {
		_ = plain.UpdateSeedBrokers(address) // It has been dialled, so it parses.
	}
}

// dialListed makes a broker that the cluster has dropped look dead, which franz-go gets over at once. On a silent one it would wait.
func (c *Client) dialListed(ctx context.Context, network, address string) (net.Conn, error) {
	listed := c.brokers.lifeOf(address)
	if listed.Err() != nil {
		go c.look(c.life) // It may be back.
		return nil, &net.OpError{Op: "dial", Net: network, Err: errUnlisted}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(listed, cancel)()
	conn, err := c.dial(ctx, network, address)
	switch {
	case err == nil:
		return listedConn{conn, context.AfterFunc(listed, func() { _ = conn.Close() })}, nil
	case listed.Err() != nil:
		err = &net.OpError{Op: "dial", Net: network, Err: errUnlisted}
	case ctx.Err() == nil:
		c.brokers.doubt(address)
		go c.look(c.life)
	}
	return nil, err
}

type listedConn struct {
	net.Conn
	release func() bool
}

func (c listedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// heartbeats looks whether the group's coordinator is still listed while a heartbeat is overdue.
// Nothing else may be talking to that broker, and the session is short.
type heartbeats struct {
	client  *Client
	answers atomic.Int64
}

func (h *heartbeats) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key != kmsg.Heartbeat.Int16() {
		return
	}
	before := h.answers.Load()
	go func() {
		ctx, cancel := context.WithTimeout(h.client.life, patience)
		defer cancel()
		for async.Sleep(ctx, overdue) && h.answers.Load() == before {
			h.client.look(ctx)
		}
	}()
}

func (h *heartbeats) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.Heartbeat.Int16() && err == nil {
		h.answers.Add(1)
	}
}

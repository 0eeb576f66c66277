package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/async"
)

// overdue is how long a broker may be silent before another is asked: the same
// thing if any can answer it, or else whether the silent one is still there.
const overdue = 300 * time.Millisecond

var (
	errNoLeader = errors.New("the partition has no leader: bring back its brokers")
	errUnlisted = errors.New("the cluster does not list this broker")
	errLeft     = errors.New("the broker left the cluster, or moved, without an answer")
)

// unsent reports whether a request that failed is sure not to have reached its broker.
func unsent(err error) bool {
	failure, _ := errors.AsType[*net.OpError](err)
	return errors.Is(err, errNoLeader) || errors.Is(err, errUnlisted) || errors.Is(err, errHandshake) || (failure != nil && failure.Op == "dial")
}

// A lane is one set of connections to the brokers. It has a franz-go client for each
// address, which knows no other: left to choose, it would also pick a silent broker.
type lane struct {
	client *Client

	mu    sync.Mutex
	links map[string]*kgo.Client
}

func newLane(c *Client) *lane { return &lane{client: c, links: map[string]*kgo.Client{}} }

func (l *lane) link(address string) (*kgo.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client.life.Err() != nil {
		return nil, kgo.ErrClientClosed
	}
	if link := l.links[address]; link != nil {
		return link, nil
	}
	// Brokers that keep coming back at new addresses must not leave their clients behind.
	for old, link := range l.links {
		if l.client.brokers.lifeOf(old).Err() != nil && !slices.Contains(l.client.brokers.seeds, old) {
			delete(l.links, old)
			go link.Close()
		}
	}
	link, err := kgo.NewClient(append(l.client.options, kgo.SeedBrokers(address), kgo.MaxVersions(versions()), kgo.MetadataMaxAge(time.Hour))...)
	if err == nil {
		l.links[address] = link
	}
	return link, err
}

// send makes one attempt at one address.
func (l *lane) send(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error) {
	link, err := l.link(address)
	if err != nil {
		return nil, err
	}
	response, err := link.SeedBrokers()[0].Request(ctx, request)
	switch {
	case err == nil:
		l.client.brokers.trust(address)
		return response, nil
	case errors.Is(err, kgo.ErrClientClosed) && l.client.life.Err() == nil:
		err = errLeft
	case ctx.Err() == nil:
		l.client.brokers.doubt(address)
	}
	return nil, err
}

func (l *lane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, link := range l.links {
		link.Close()
	}
}

// A broker takes requests for one node, wherever it is listed at the time.
type broker struct {
	lane *lane
	id   int32
}

// Broker returns the node with the given id.
func (l *lane) Broker(id int) broker { return broker{l, int32(id)} }

// Request makes one attempt, which it gives up once it is overdue and the cluster has dropped or moved the broker.
func (b broker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	c := b.lane.client
	address := c.brokers.address(b.id)
	switch {
	case b.id < 0:
		return nil, errNoLeader
	case address == "":
		return nil, fmt.Errorf("broker %d: %w", b.id, errUnlisted)
	}
	due := overdue
	if fetch, polls := request.(*kmsg.FetchRequest); polls {
		due += time.Duration(fetch.MaxWaitMillis) * time.Millisecond
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(due, func() {
		for waiting := true; waiting; waiting = async.Sleep(ctx, overdue) {
			c.look(ctx)
			if c.brokers.address(b.id) != address {
				giveUp(errLeft)
			}
		}
	}).Stop()
	response, err := b.lane.send(ctx, address, request)
	if err != nil && errors.Is(context.Cause(ctx), errLeft) {
		err = fmt.Errorf("broker %d at %s: %w", b.id, address, errLeft)
	}
	return response, err
}

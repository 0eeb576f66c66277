package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/broker"
	"github.com/wadi-streams/wadi/tests/chaos/check"
)

const (
	// overrun is how many times its records a run on a cluster may need, should the brokers be slow to recover.
	overrun = 20
	// aftermath is how long the app's faults go on once they are paused: a late copy of a lease may be that far behind.
	aftermath = 2 * time.Second
)

// A brokerFault returns once the broker that it has harmed runs again.
type brokerFault struct {
	kind local.FaultKind
	do   func(ctx context.Context, c *broker.Cluster, victim *broker.Broker) error
}

var brokerFaults = []brokerFault{
	{"broker-kill", func(ctx context.Context, _ *broker.Cluster, b *broker.Broker) error {
		return b.Restart(ctx, broker.Kill)
	}},
	{"broker-restart", func(ctx context.Context, _ *broker.Cluster, b *broker.Broker) error {
		return b.Restart(ctx, broker.Clean)
	}},
	{"broker-freeze", func(ctx context.Context, c *broker.Cluster, b *broker.Broker) error {
		return whileFrozen(ctx, c, b, func() error {
			async.Sleep(ctx, 3*time.Second)
			return nil
		})
	}},
	{"election", func(ctx context.Context, c *broker.Cluster, _ *broker.Broker) error { return c.Elect(ctx) }},
	{"reassignment", func(ctx context.Context, c *broker.Cluster, b *broker.Broker) error { return c.Reassign(ctx, b) }},
}

// whileFrozen calls do once the cluster has failed over from a frozen broker, and then thaws it.
func whileFrozen(ctx context.Context, c *broker.Cluster, b *broker.Broker, do func() error) error {
	if err := b.Freeze(); err != nil {
		return err
	}
	err := c.AwaitFailover(ctx, b)
	if err == nil {
		err = do()
	}
	return errors.Join(err, b.Thaw())
}

// clusterStorm sends input through rounds of broker faults, says how long each held the app up, and then times cold starts.
func (r *run) clusterStorm(ctx context.Context) error {
	r.inputs = r.app.Inputs(r.seed, overrun*r.Records)
	dice := rand.New(rand.NewPCG(r.seed, 1))
	plain, err := r.startPlainProducer(ctx)
	if err != nil {
		return err
	}
	var incidents []incident
	var over atomic.Bool
	group, stormCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		for err == nil && !over.Load() {
			err = r.send(stormCtx, r.perSecond(), time.Second)
		}
		return err
	})
	group.Go(func() (err error) {
		defer over.Store(true)
		incidents, err = r.dealBrokerFaults(stormCtx, dice)
		return err
	})
	err = group.Wait()
	acknowledged := plain.stop()
	if err != nil {
		return err
	}
	if err := r.demandProgress(ctx, wakeRecords); err != nil {
		return err
	}
	if err := r.reportPauses(ctx, incidents, acknowledged); err != nil {
		return err
	}
	return r.timeColdStarts(ctx, r.kafka.cluster.Brokers[dice.IntN(len(r.kafka.cluster.Brokers))])
}

func (r *run) perSecond() int { return max(1, int(float64(r.Records)/r.Time.Seconds())) }

// dealBrokerFaults deals whole rounds, one fault at a time, until the run's time is up. Every other
// fault comes amid those of the app. The rest come alone, so that the pause that follows is theirs.
func (r *run) dealBrokerFaults(ctx context.Context, dice *rand.Rand) (incidents []incident, err error) {
	defer r.runner.StopChaos()
	resumeChaos := r.runner.PauseChaos()
	if err := r.awaitKeepingUp(ctx); err != nil {
		return nil, err
	}
	for began := time.Now(); time.Since(began) < r.Time; {
		for _, i := range dice.Perm(len(brokerFaults)) {
			in := incident{kind: brokerFaults[i].kind, amid: len(incidents)%2 == 0}
			if in.amid {
				resumeChaos()
			}
			in.began, err = r.strike(ctx, dice, brokerFaults[i], in.amid)
			if in.amid {
				resumeChaos = r.runner.PauseChaos()
			}
			if err == nil {
				err = r.awaitKeepingUp(ctx)
			}
			if err != nil {
				return nil, fmt.Errorf("after a %s: %w", in.kind, err)
			}
			in.ended = time.Now()
			incidents = append(incidents, in)
		}
	}
	return incidents, nil
}

// strike harms a broker that leads one of the app's outputs, and returns once every replica is in sync again.
func (r *run) strike(ctx context.Context, dice *rand.Rand, fault brokerFault, amid bool) (at time.Time, err error) {
	if !amid {
		async.Sleep(ctx, aftermath)
	}
	async.Sleep(ctx, 500*time.Millisecond+time.Duration(dice.Int64N(int64(time.Second))))
	victim, err := r.leaderOf(ctx, r.site.Topic(r.app.Steady[dice.IntN(len(r.app.Steady))]), dice.Int32N(check.Partitions))
	if err != nil {
		return at, err
	}
	var harms errgroup.Group
	if amid {
		delay, harm := time.Duration(dice.Int64N(int64(2*time.Second))), coordinatorHarm(dice)
		harms.Go(func() error {
			async.Sleep(ctx, delay)
			return r.replaceCoordinator(ctx, harm)
		})
	}
	r.fault(local.Fault{Kind: fault.kind, Detail: fmt.Sprintf("broker %d", victim.ID())})
	at = time.Now()
	harms.Go(func() error { return fault.do(ctx, r.kafka.cluster, victim) })
	if err := harms.Wait(); err != nil {
		return at, err
	}
	return at, r.kafka.cluster.AwaitInSync(ctx)
}

func (r *run) leaderOf(ctx context.Context, topic string, partition int32) (leader *broker.Broker, err error) {
	err = await(ctx, func() error {
		topics, err := r.site.Admin.ListTopics(ctx, topic)
		for _, b := range r.kafka.cluster.Brokers {
			if b.ID() == topics[topic].Partitions[partition].Leader {
				leader = b
				return nil
			}
		}
		return errors.Join(fmt.Errorf("%s/%d has no leader", topic, partition), err)
	})
	return leader, err
}

// awaitKeepingUp returns when the app is within half a second of its input, so that the next fault meets live work.
func (r *run) awaitKeepingUp(ctx context.Context) error {
	return await(ctx, func() error {
		lag, err := r.site.Lag(ctx, r.app.Consumed)
		if err == nil && lag > int64(r.perSecond()/2) {
			err = fmt.Errorf("the app has stalled or cannot keep up, with a lag of %d", lag)
		}
		return err
	})
}

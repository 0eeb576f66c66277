package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/broker"
)

const (
	// coldStarts are timed with a broker frozen, since each new sandbox picks anew which brokers to ask.
	coldStarts = 3
	// wakeRecords are enough to give every task work.
	wakeRecords = 50
)

// timeColdStarts prints how long the app takes from no sandbox to no lag: with all brokers up, and then with one frozen that it still lists.
func (r *run) timeColdStarts(ctx context.Context, victim *broker.Broker) error {
	usual, err := r.timeColdStart(ctx)
	if err != nil {
		return err
	}
	// The run's own requests must not wait for the frozen broker.
	if err := r.connect(r.kafka.cluster.Addrs(victim)); err != nil {
		return err
	}
	r.fault(local.Fault{Kind: "broker-freeze", Detail: fmt.Sprintf("broker %d, for cold starts", victim.ID())})
	var took []time.Duration
	err = whileFrozen(ctx, r.kafka.cluster, victim, func() error {
		// The coordinator gets over the freeze first, as that is no part of a cold start.
		err := r.demandProgress(ctx, wakeRecords)
		for began := time.Now(); err == nil && len(took) < coldStarts && time.Since(began) < 10*time.Second; {
			var one time.Duration
			one, err = r.timeColdStart(ctx)
			took = append(took, one)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("with broker %d frozen: %w", victim.ID(), err)
	}
	fmt.Printf("  cold starts took %v with a listed broker frozen, and %v with none\n", took, usual)
	return r.kafka.cluster.AwaitInSync(ctx)
}

func (r *run) timeColdStart(ctx context.Context) (time.Duration, error) {
	// To end a busy sandbox would be a fault, with a backoff after it.
	err := await(ctx, func() error {
		if slices.ContainsFunc(r.runner.Lambda.Sandboxes(), func(s local.Sandbox) bool { return s.Busy }) {
			return errors.New("a sandbox is still at work, though there is no lag")
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	r.runner.Lambda.RetireAll()
	r.log.Info("a cold start begins")
	began := time.Now()
	err = r.demandProgress(ctx, wakeRecords)
	return tenths(time.Since(began)), err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/tests/broker"
	"github.com/wadi-streams/wadi/tests/chaos/check"
)

const (
	// patience is how long the app may stand still once faults have stopped. It covers
	// the coordinator's longest backoff and a transaction's timeout.
	patience = time.Minute
	// calmRecords are sent after the faults, to show that the app still takes new work.
	calmRecords = 3000
	sendEvery   = 20 * time.Millisecond
)

func (r *run) exercise(ctx context.Context) error {
	inputs := r.app.Inputs(r.seed, r.Records)
	stormy, calm := inputs[:len(inputs)-calmRecords], inputs[len(inputs)-calmRecords:]
	// A rebuild from the changelog must end within delete.retention.ms, or the task rightly halts.
	if err := r.setCompaction(ctx, "segment.ms=500", "min.cleanable.dirty.ratio=0.01", "delete.retention.ms=3000"); err != nil {
		return err
	}
	began := time.Now()
	storm, stormCtx := errgroup.WithContext(ctx)
	sent := make(chan struct{})
	storm.Go(func() error {
		defer close(sent)
		return r.send(stormCtx, stormy, r.Time)
	})
	storm.Go(func() error { return r.harass(stormCtx, sent) })
	if err := storm.Wait(); err != nil {
		return err
	}
	r.runner.StopChaos()
	r.log.Info("the faults have stopped")
	stopped := time.Now()

	if err := r.setCompaction(ctx, "min.compaction.lag.ms=3600000"); err != nil {
		return err
	}
	r.site.CompactedUntil = time.Now()
	if err := r.demandProgress(ctx, calm[:calmRecords/2]); err != nil {
		return err
	}
	fmt.Printf("  %v of faults, caught up %v later\n", stopped.Sub(began).Round(time.Second/10), time.Since(stopped).Round(time.Second/10))

	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	snapshots, err := r.site.NewestSnapshots(ctx, r.app.Snapshotted)
	if err != nil {
		return err
	}
	// The last inputs give each snapshot a tail.
	if err := r.demandProgress(ctx, calm[calmRecords/2:]); err != nil {
		return err
	}
	return r.verify(ctx, inputs, snapshots)
}

// verify checks again for as long as results may yet come.
func (r *run) verify(ctx context.Context, inputs []check.Input, snapshots check.Snapshots) (verdict error) {
	var seen check.Seen
	err := await(ctx, func() error {
		if seen, verdict = r.app.Verify(ctx, r.site, inputs, snapshots); errors.Is(verdict, check.ErrUnfinished) {
			time.Sleep(time.Second)
			return verdict
		}
		return nil
	})
	r.tally.add(checked, "inputs", len(inputs))
	for what, n := range seen {
		r.tally.add(checked, what, n)
	}
	return cmp.Or(err, verdict)
}

// setCompaction configures the changelogs of real Kafka.
func (r *run) setCompaction(ctx context.Context, settings ...string) error {
	if r.broker == nil {
		return nil
	}
	var changes []kadm.AlterConfig
	for name, value := range env.ToMap(settings) {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	return await(ctx, func() error {
		changelogs, err := r.site.Topics(ctx, "-changelog")
		if err != nil {
			return err
		}
		responses, err := r.site.Admin.AlterTopicConfigs(ctx, changes, changelogs.Names()...)
		for _, response := range responses {
			err = errors.Join(err, response.Err)
		}
		return err
	})
}

// send paces the inputs. It does not hurry after a pause. The checker relies on each burst
// having one timestamp, taken after the burst before was acknowledged.
func (r *run) send(ctx context.Context, inputs []check.Input, over time.Duration) error {
	ticks := time.Tick(sendEvery)
	for some := range slices.Chunk(inputs, 1+len(inputs)/int(over/sendEvery)) {
		records, now := make([]*kgo.Record, len(some)), time.Now()
		for i, input := range some {
			records[i] = &kgo.Record{Topic: r.site.Topic(input.Topic), Timestamp: now, Key: []byte(input.Key), Value: []byte(input.Value)}
		}
		if err := r.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("send inputs: %w", err)
		}
		<-ticks
	}
	return nil
}

// harass does the faults that need a process id, until the inputs are sent. Half the seeds restart the broker once.
func (r *run) harass(ctx context.Context, sent <-chan struct{}) error {
	dice := rand.New(rand.NewPCG(r.seed, 1))
	for turn := 0; ; turn++ {
		select {
		case <-sent:
			return nil
		case <-time.After(2*time.Second + time.Duration(dice.Int64N(int64(3*time.Second)))):
		}
		var err error
		switch plan := r.seed / 2 % 4; {
		case r.broker != nil && turn == 0 && plan == 0:
			err = r.restartBroker(ctx, broker.Kill, "broker-kill")
		case r.broker != nil && turn == 0 && plan == 2:
			err = r.restartBroker(ctx, broker.Clean, "broker-restart")
		default:
			err = r.replaceCoordinator(ctx, []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM}[dice.IntN(3)])
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) restartBroker(ctx context.Context, how broker.Shutdown, kind local.FaultKind) error {
	r.fault(local.Fault{Kind: kind})
	return r.broker.Restart(ctx, how)
}

// demandProgress sends inputs, and wants the lag to keep falling until it is zero.
func (r *run) demandProgress(ctx context.Context, inputs []check.Input) error {
	if err := r.send(ctx, inputs, sendEvery); err != nil {
		return err
	}
	for least := int64(math.MaxInt64); least > 0; time.Sleep(200 * time.Millisecond) {
		err := await(ctx, func() error {
			lag, err := r.site.Lag(ctx, r.app.Consumed)
			if err != nil {
				return err
			}
			if lag >= least {
				return fmt.Errorf("the faults have stopped, and the lag is stuck at %d", lag)
			}
			least = lag
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// await repeats try until it succeeds, or patience runs out.
func await(ctx context.Context, try func() error) error {
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if time.Since(began) > patience {
			return fmt.Errorf("after %v: %w", patience, err)
		}
	}
}

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/local"
)

// slowTask is the partition whose task a liveBlock keeps inside its handler.
const slowTask = 37

// A liveBlock is one lease of 64 tasks that commit under one id. One task is inside its handler, which keeps the lease
// from ending, and the others are under load. They send each record's number, and have no store, as a changelog that
// had moved would stop the lease even without a fence.
type liveBlock struct {
	*world
	others   []int32
	stopLoad func() (rounds int64)
	// slowAt is the offset of the slow record. One more follows it.
	slowAt   int64
	inside   atomic.Bool
	released chan struct{}
}

func startLiveBlock(t *testing.T) *liveBlock {
	b := &liveBlock{world: newWorld(t), released: make(chan struct{})}
	must(buildCommand())(t)
	b.others = slices.Delete(below(topology.MaxBlockWidth), slowTask, slowTask+1)
	b.start(b.numbering("count", b.number), local.Partitions(1), local.Topic(b.in.Name(), topology.MaxBlockWidth), local.Env("WADI_MAX_CONCURRENCY=1"))
	b.stopLoad = b.load(b.others...)
	stopSlow := b.load(slowTask)
	b.commitAsOne(topology.MaxBlockWidth)

	b.slowAt = stopSlow()
	b.eventually("the task has committed all before its slow record", func() bool { return b.positions()[slowTask] == b.slowAt })
	producer := b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	for _, value := range []string{"slow", "x"} {
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: b.in.Name(), Partition: slowTask, Key: []byte(keyOf(slowTask)), Value: []byte(value)}).FirstErr())
	}
	b.eventually("the task is inside its handler", b.inside.Load)
	b.commitAsOne(len(b.others)) // Blocks are aligned, so one that has these has the slow task too.
	return b
}

func (b *liveBlock) numbering(stage string, handle handler) *wadi.App {
	app := wadi.New(b.id)
	app.Stage(stage, wadi.Handle(b.in, handle), wadi.Uses(b.out))
	return app
}

func (b *liveBlock) number(ctx context.Context, r text) error {
	if r.Value == "slow" {
		b.inside.Store(true)
		select {
		case <-b.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return b.out.Send(ctx, r.Key, r.Offset+1)
}

// release lets the slow record finish, and waits until the other tasks have gone on for a while.
func (b *liveBlock) release() {
	close(b.released)
	b.advance(b.others...)
}

// finish stops the load, and returns each key's outputs had every record been taken once.
func (b *liveBlock) finish() map[string][]int64 {
	rounds := b.stopLoad()
	want := map[string][]int64{keyOf(slowTask): upTo(b.slowAt + 2)}
	for _, p := range b.others {
		want[keyOf(p)] = upTo(rounds)
	}
	return want
}

func TestADeployStopsALiveBlock(t *testing.T) {
	b := startLiveBlock(t)
	// The new stage has other ids, so its own fences do not stop the old lease.
	b.deploy(b.numbering("renamed", func(ctx context.Context, r text) error { return b.out.Send(ctx, r.Key, r.Offset+1) }))
	b.advance(b.others...)
	b.eventually("the new code has taken the slow record", func() bool { return b.positions()[slowTask] == b.slowAt+2 })
	b.release()
	b.expect(b.finish())
}

func TestAPauseStopsOneTaskOfALiveBlock(t *testing.T) {
	b := startLiveBlock(t)
	b.run(fmt.Sprint("wadi pause count/", slowTask, b.aim()))
	b.release()
	equal(t, b.positions()[slowTask], b.slowAt)

	b.run("wadi resume" + b.aim())
	b.expect(b.finish())
}

func TestASkipPassesOverARecordThatALiveBlockIsTaking(t *testing.T) {
	b := startLiveBlock(t)
	b.run(fmt.Sprintf("wadi skip --topic %s --partition %d --offset %d%s", b.in.Name(), slowTask, b.slowAt, b.aim()))
	b.release()
	want := b.finish()
	want[keyOf(slowTask)] = append(upTo(b.slowAt), b.slowAt+2)
	b.expect(want)
}

func TestAResetStopsALiveBlock(t *testing.T) {
	b := startLiveBlock(t)
	before := b.positions()
	b.run("wadi reset" + b.aim())
	b.release()
	want := b.finish()

	// Each task gives what it had committed when it was stopped, and then everything from the start.
	got := local.ReadByKey(b, b.out)
	for p, committed := range before {
		key := keyOf(p)
		if p != slowTask {
			committed = max(committed, int64(len(got[key])-len(want[key])))
		}
		want[key] = append(upTo(committed), want[key]...)
	}
	equal(t, got, want)
}

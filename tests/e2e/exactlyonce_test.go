package e2e

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/local"
)

func (w *world) killBusySandboxes() {
	for _, sandbox := range w.Lambda.Sandboxes() {
		if sandbox.Busy {
			w.Lambda.Kill(sandbox.ID)
		}
	}
}

func TestKillsAroundCommitsAndSnapshotsLoseAndDoubleNothing(t *testing.T) {
	w := newWorld(t)
	var commits, uploads, beforeCommit, afterCommit, duringUpload atomic.Int32
	w.start(w.app(w.count), local.Env("WADI_SNAPSHOT_BYTES=50000", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128"),
		tap(func(r *request) {
			if r.key != kmsg.EndTxn {
				return
			}
			switch commits.Add(1) {
			case 2, 12:
				w.Lambda.Kill(r.sandbox)
				r.held = true
				beforeCommit.Add(1)
			case 7, 17:
				r.loseReply(func() {
					w.Lambda.Kill(r.sandbox)
					afterCommit.Add(1)
				})
			}
		}),
		local.S3Faults(func(r local.S3Request) local.S3Fault {
			if r.Kind == local.S3Put && slices.Contains([]int32{1, 6, 11}, uploads.Add(1)) {
				w.killBusySandboxes()
				duringUpload.Add(1)
			}
			return local.S3Fault{}
		}))

	keys := spread(300_000, 5000)
	for part := range slices.Chunk(keys, 30_000) {
		w.send(part...)
		check(t, w.Wait(t.Context()))
	}
	w.expectCounts(keys)
	if beforeCommit.Load() == 0 || afterCommit.Load() == 0 || duringUpload.Load() == 0 {
		t.Errorf("killed %d times before a commit, %d after one and %d during an upload; want each", beforeCommit.Load(), afterCommit.Load(), duringUpload.Load())
	}
}

func TestAnEndTxnThatArrivesLateCommitsNothingOfTheNextTransaction(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	var release func() error
	var step int
	w.start(w.app(w.count), local.Partitions(1), tap(func(r *request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case step == 0 && r.key == kmsg.EndTxn:
			release, step = r.hold(), 1
		case step == 1 && r.key == kmsg.AddOffsetsToTxn:
			// The next transaction has written its records but not its offsets, and is about to die.
			if err := release(); err != nil {
				t.Error(err)
			}
			w.Lambda.Kill(r.sandbox)
			r.held, step = true, 2
		}
	}))
	keys := spread(100, 10)
	for range 2 {
		w.send(keys...)
		w.quiet()
	}
	w.expectCounts(slices.Repeat(keys, 2))
	mu.Lock()
	defer mu.Unlock()
	equal(t, step, 2)
}

// Its coordinator may have logged it, and may send its markers after a restart, whatever its successor decides.
func TestACommitThatGetsNoAnswerIsNotAborted(t *testing.T) {
	w := newWorld(t)
	var ends, calls atomic.Int32
	w.start(w.app(func(ctx context.Context, r text) error { calls.Add(1); return w.count(ctx, r) }), local.Partitions(1), tap(func(r *request) {
		if r.key == kmsg.EndTxn && calls.Load() > 1 && ends.Add(1) == 1 {
			r.conn.Conn.Close()
			r.held = true
		}
	}))
	w.countTo(1, 1)
	w.quiet()
	w.countTo(2, 2)
	equal(t, []int32{calls.Load(), min(ends.Load(), 2)}, []int32{2, 2})
}

func TestALostEndTxnReplyIsNotCountedTwice(t *testing.T) {
	w := newWorld(t)
	var armed, lost atomic.Bool
	w.start(w.app(w.count), local.Partitions(1), tap(func(r *request) {
		if r.key == kmsg.EndTxn && armed.Swap(false) {
			r.loseReply(func() { lost.Store(true) })
		}
	}))
	keys := spread(100, 10)
	for range 2 { // Once with a new producer, and once with a warm one.
		armed.Store(true)
		w.send(keys...)
		w.quiet()
		equal(t, lost.Swap(false), true)
		w.send(keys...)
		w.quiet()
	}
	w.expectCounts(slices.Repeat(keys, 4))
}

func TestDoubledLateAndUnreportedLeasesChangeNoResult(t *testing.T) {
	faults := map[string]local.LambdaFault{
		"delivered twice": {Twice: true}, "delivered late": {LateCopy: 30 * time.Millisecond},
		"connection lost": {Lose: local.LoseConnection}, "answered with 500": {Lose: local.LoseAs500},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var faulty atomic.Int32
			w.start(w.app(w.count), local.LambdaFaults(func(local.Invocation) local.LambdaFault {
				if faulty.Add(-1) >= 0 {
					return fault
				}
				return local.LambdaFault{}
			}))
			keys := spread(20_000, 100)
			for part := range slices.Chunk(keys, 2000) {
				faulty.Store(1)
				w.send(part...)
				check(t, w.Wait(t.Context()))
			}
			w.expectCounts(keys)
			w.quiet() // No two leases are left fencing each other.
		})
	}
}

// gate stops a handler at one offset, the first time that it gets there.
type gate struct {
	offset          int64
	passed          atomic.Bool
	reached, opened chan struct{}
}

func gateAt(offset int64) *gate {
	return &gate{offset: offset, reached: make(chan struct{}), opened: make(chan struct{})}
}

func (g *gate) before(handle handler) handler {
	return func(ctx context.Context, r wadi.Record[string, string]) error {
		if r.Offset == g.offset && !g.passed.Swap(true) {
			close(g.reached)
			select {
			case <-g.opened:
			case <-ctx.Done():
			}
		}
		return handle(ctx, r)
	}
}

func TestRecordsFetchedBeforeATaskWasLostAreNeverCommitted(t *testing.T) {
	w := newWorld(t)
	g := gateAt(100)
	w.start(w.app(g.before(w.count)), local.Partitions(1))
	resume := w.pause()
	keys := spread(1100, 7)
	w.send(keys...)
	resume()
	<-g.reached

	// Another sandbox takes the task, while the first holds 1,000 fetched records.
	first := w.Lambda.Sandboxes()[0].ID
	for _, c := range w.Coordinators() {
		c.Stop()
	}
	resume()
	check(t, w.Wait(t.Context()))
	close(g.opened)
	w.eventually("the first sandbox gives up", func() bool {
		return !slices.ContainsFunc(w.Lambda.Sandboxes(), func(s local.Sandbox) bool { return s.Busy })
	})

	for _, sandbox := range w.Lambda.Sandboxes() {
		if sandbox.ID != first {
			w.Lambda.Retire(sandbox.ID)
		}
	}
	w.forgetEvents()
	w.send(keys...)
	w.expectCounts(slices.Repeat(keys, 2))
	equal(t, w.firstBase(), "warm")
}

func TestAThawedSandboxCatchesUpBeforeItProcesses(t *testing.T) {
	w := newWorld(t)
	var route atomic.Pointer[local.LambdaFault]
	var mu sync.Mutex
	conns := map[string][]*tappedConn{}
	w.start(w.app(w.count), local.Partitions(1),
		tap(func(r *request) {
			mu.Lock()
			defer mu.Unlock()
			conns[r.sandbox] = append(conns[r.sandbox], r.conn)
		}),
		local.LambdaFaults(func(local.Invocation) (fault local.LambdaFault) {
			if next := route.Swap(nil); next != nil {
				fault = *next
			}
			return fault
		}))
	w.send("a")
	w.quiet()
	first := w.Lambda.Sandboxes()[0].ID
	route.Store(&local.LambdaFault{Route: local.RouteCold})
	w.send("a", "a")
	w.quiet()

	mu.Lock()
	for _, conn := range conns[first] {
		conn.Close()
	}
	mu.Unlock()
	w.forgetEvents()
	route.Store(&local.LambdaFault{Route: local.RouteOldest})
	w.send("a")
	w.expect(map[string][]int64{"a": {1, 2, 3, 4}})
	equal(t, w.firstBase(), "warm")
	if w.reports()[0].Replayed == 0 {
		t.Error("the stale store replayed nothing")
	}
}

func TestAWarmTaskWhoseProducerWasFencedFencesOnceAndGoesOn(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.send("a")
	w.quiet()
	w.forgetEvents()
	thief := w.client(kgo.TransactionalID(topology.BlockOf(topology.TaskID{Stage: "count"}, 1).TransactionalID(w.id)))
	_, _, err := thief.ProducerID(t.Context())
	check(t, err)

	w.send("a")
	w.expect(map[string][]int64{"a": {1, 2}})
	w.quiet()
	equal(t, w.reports()[0].Records, 1)
}

func TestAStandbyTakesOverWhileLeasesCarryOn(t *testing.T) {
	stops := map[string]func(*local.Coordinator){"clean stop": (*local.Coordinator).Stop, "kill": (*local.Coordinator).Kill}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := gateAt(0)
			var options []local.Option
			if realBrokers == "" {
				options = append(options, local.Env("WADI_SESSION_TIMEOUT=2s"))
			}
			w.start(w.app(g.before(w.count)), append(options, local.Partitions(1))...)
			active, standby := w.Coordinators()[0], must(w.AddCoordinator())(t)
			w.eventually("the standby has joined", func() bool {
				group := must(w.admin.DescribeGroups(t.Context(), w.id))(t)[w.id]
				return group.State == "Stable" && len(group.Members) == 2
			})
			equal(t, [2]bool{active.Status().Active, standby.Status().Active}, [2]bool{true, false})

			w.send("a")
			<-g.reached
			stop(active)
			stopped := time.Now()
			close(g.opened)
			w.eventually("the standby is active", func() bool { return standby.Status().Ready })
			t.Logf("took over in %v", time.Since(stopped))
			w.send("a")
			w.expect(map[string][]int64{"a": {1, 2}})
		})
	}
}

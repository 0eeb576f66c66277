package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
)

// countingAs returns the counting app under other names. Its handler shares nothing that a later deploy changes.
func (w *world) countingAs(stage, store string, input *wadi.Topic[string, string]) *wadi.App {
	counter := &world{out: w.out, counts: wadi.NewStore(store, codec.String(), codec.Int64())}
	app := wadi.New(w.id)
	app.Stage(stage, wadi.Handle(input, counter.count), wadi.Uses(counter.counts, w.out))
	return app
}

func TestADeployKeepsStateAndARenamedStoreHaltsUntilAdopted(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(2))
	w.countTo(1, 10)
	w.quiet() // A lease that is still running would go on with the old code.

	w.deploy(w.app(func(ctx context.Context, r wadi.Record[string, string]) error {
		if r.Key == "noise" {
			return nil
		}
		return w.count(ctx, r)
	}))
	w.counted(runOf(11, 11), "noise", "a")

	w.deploy(w.countingAs("count", "tallies", w.in))
	w.send("a")
	adopt := w.remedyIn(w.haltedBy(`no store "counts"`), "wadi adopt store")
	w.refused("wadi adopt store cuonts tallies", `no store "cuonts": it has counts`)
	w.refused("wadi adopt stoer counts tallies", `"stoer"`)
	w.mend(adopt)
	w.expect(runOf(12, 12))
	contains(t, w.run(adopt), "needs no such repair")

	// A rollback is a rename too.
	w.deploy(w.app(w.count))
	w.send("a")
	w.mend(w.remedyIn(w.haltedBy(`no store "tallies"`), "wadi adopt store"))
	w.expect(runOf(13, 13))
}

func TestAHaltedDeployCanBeRolledBack(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 3)
	w.deploy(w.countingAs("count", "tallies", w.in))
	w.haltedBy(`no store "counts"`)
	w.deploy(w.app(w.count))
	w.countTo(4, 5)
}

func TestAStoreAdoptedBeforeItsDeployWaitsForIt(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 3)
	w.run("wadi adopt store counts tallies")
	w.send("a")
	w.haltedBy(`no store "tallies"`)
	equal(t, w.committed(), 3)
	w.deploy(w.countingAs("count", "tallies", w.in))
	w.resumed()
	w.expect(runOf(4, 4))
}

func TestADroppedStoreIsGoneForGood(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1), snapshotOften)
	w.countTo(1, 10)
	w.quiet()
	w.deploy(w.countingAs("count", "tallies", w.in))
	drop := w.remedyIn(w.haltedBy(`no store "counts"`), "wadi drop store")
	w.refused(drop, "not confirmed")
	w.mend(drop)
	equal(t, w.objects(""), nil)
	w.awaitPartitions(w.changelog(), 0)
	w.countTo(1, 2)
}

func TestARenamedStageKeepsItsStateButOneWithOtherInputsMustAdoptIt(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(2))
	w.countTo(1, 3)
	w.deploy(w.countingAs("tally", "counts", w.in))
	w.countTo(4, 5)

	other := w.textTopic("other")
	w.deploy(w.countingAs("sum", "counts", other))
	local.Send(w, other, "a", "x")
	w.mend(w.remedyIn(w.haltedBy("which reads other topics"), "wadi adopt stage"))
	w.expect(runOf(6, 6))
}

func TestAnInputThatComesBackIsNotTakenForNew(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 3)
	without := w.countingAs("count", "counts", w.textTopic("other"))
	w.deploy(without)
	w.send("a")
	w.deploy(w.app(w.count))
	w.resumed()
	w.expect(runOf(4, 4))

	// Kafka expires the offsets in a topic that the group does not read.
	w.deploy(without)
	resume := w.pause()
	must(w.admin.DeleteOffsets(t.Context(), w.id, map[string]map[int32]struct{}{w.in.Name(): {0: {}}}))(t)
	resume()
	w.deploy(w.app(w.count))
	w.mend(w.remedyIn(w.haltedBy("has no offset"), "wadi accept-loss") + " --to-time now")
	w.countTo(5, 5)
}

// The stage is stateless, as a changelog that had moved would stop the old lease even without a fence.
func TestAnOldFunctionCannotCommitAfterADeploy(t *testing.T) {
	w := newWorld(t)
	number := func(ctx context.Context, r wadi.Record[string, string]) error {
		return w.out.Send(ctx, r.Key, r.Offset+1)
	}
	numbering := func(stage string, handle handler) *wadi.App {
		app := wadi.New(w.id)
		app.Stage(stage, wadi.Handle(w.in, handle), wadi.Uses(w.out))
		return app
	}
	g := gateAt(3)
	w.start(numbering("old", g.before(number)), local.Partitions(1))
	w.countTo(1, 3)
	w.send("a", "a")
	<-g.reached

	// The new stage has other transactional ids, so its own fence does not stop the old lease.
	w.deploy(numbering("new", number))
	w.resumed()
	w.expect(runOf(4, 5))
	close(g.opened)
	w.eventually("the old lease ends", func() bool {
		return !slices.ContainsFunc(w.Lambda.Sandboxes(), func(s local.Sandbox) bool { return s.Busy })
	})
	w.countTo(6, 6)
}

func TestASecondDeploymentIsRefusedUntilItIsAdopted(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 3)

	second := []local.Option{local.Brokers(w.Brokers()...), local.Env("WADI_DEPLOYMENT=green")}
	_, err := local.Open(t.Context(), local.InProcess(w.app(w.count)), second...)
	if err == nil {
		t.Fatal("a second deployment took the application id")
	}
	w.countTo(4, 4)

	w.run(w.remedyIn(err.Error(), "wadi adopt deployment"))
	w.haltedBy(`belongs to deployment "green"`)
	w.pause()
	green := local.Start(t, w.app(w.count), second...)
	w.send("a")
	equal(t, local.ReadByKey(green, w.out), runOf(1, 5))
}

func TestADeletedManifestIsWrittenBack(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count), local.Partitions(1))
	w.countTo(1, 3)
	w.deploy(w.countingAs("count", "tallies", w.in))
	w.mend(w.remedyIn(w.haltedBy(`no store "counts"`), "wadi adopt store"))

	// Only the manifest knows which topic holds the renamed store.
	must(w.admin.DeleteTopic(t.Context(), w.name("wadi")))(t)
	w.eventually("the manifest is back", func() bool {
		output, _ := w.command("wadi drop store tallies --dry-run").CombinedOutput() // It fails while there is none.
		return strings.Contains(string(output), w.changelog())
	})
	w.Lambda.RetireAll()
	w.countTo(4, 5)
}

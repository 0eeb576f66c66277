package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/wadi-streams/wadi/coordinator/schedule"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
)

func TestAWideBlockThatThawsCannotCommitOverANarrowOne(t *testing.T) {
	tell(t, usual(ledger, 64), func(w *world) {
		closeLedger(w)
		wide := w.grant("post")
		wide.reach("write ledger:post:0-63")
		wide.freeze()
		w.grant("post/37").ends(lease.OK)
		wide.thaw()
		wide.ends(lease.Fenced, lease.OK)
	})
}

func TestAFencedTaskDoesNotCallItsTrimmedInputLost(t *testing.T) {
	tell(t, usual(market, 1), func(w *world) {
		w.grant("counted-repartition").ends(lease.OK)
		closeMarket(w)
		w.grant("trades").ends(lease.OK)
		old := w.grant("counted-repartition")
		old.reach("open counted-repartition/0")
		old.freeze()
		// Another lease takes the records, and the coordinator then deletes them.
		w.startCoordinator()
		w.runFor(2 * checkEvery)
		old.thaw()
		old.ends(lease.Fenced)
	})
}

func TestALeaseThatEndsWhileOffsetsAreHeldNamesTheRemedy(t *testing.T) {
	short := usual(ledger, 2)
	short.schedule.LeaseTime = 3 * time.Second
	tell(t, short, func(w *world) {
		closeLedger(w)
		w.grant("post/0").ends(lease.OK)
		// The other task's offsets lose their marker, and a pause erases how that transaction was decided.
		w.lose("the group")
		dying := w.grant("post/1")
		dying.reach("commit ")
		w.step()
		dying.die(schedule.Killed, "")
		w.fenceAll("pause", w.manifest.Tasks("post/1"), func() {})
		w.runFor(time.Second)
		// The block ends the first task's last transaction again, in vain, until its time is up.
		for _, task := range w.grant(manifest.WholeApp).ends(lease.OK, lease.Failed) {
			if !task.Blocked || !strings.Contains(task.Cause, "wadi end-transaction") {
				w.complain("%v is not reported as blocked, with the remedy: %s", task.TaskID, task.Cause)
			}
		}
	})
}

func TestCompactionDoesNotLiftTheHaltOfATruncatedChangelog(t *testing.T) {
	compacted := usual(ledger, 1)
	compacted.tombstones = 5 * time.Second
	tell(t, compacted, func(w *world) {
		w.startCoordinator()
		for _, account := range w.keys {
			w.enter(account, add)
			w.runFor(time.Second)
		}
		// The task lingers over a slow record while its changelog loses its last one. Its aborted write then fills the place.
		w.enter(w.keys[0], slow)
		w.enter(w.keys[1], add)
		w.runUntil(time.Second, func(e *event) bool { return strings.HasPrefix(e.label, "handle") })
		changelog := w.changelogs()[0]
		w.damaged[0] = true
		changelog.truncate(changelog.committed[1].Offset)
		w.runFor(3 * time.Second)
		w.keepCompacting()
		w.runFor(time.Minute)
		w.sandboxes[0].die(schedule.Killed, "")
	})
}

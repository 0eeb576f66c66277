package machine

import (
	"testing"
	"time"
)

func TestAWarmLeaseFetchesOnlyOnceItsTasksAreOpen(t *testing.T) {
	s := begin(t, true, nil, 2)
	s.then("Pause, Open 0, Open 1")
	s.did(0, Result{}, "")
	s.did(1, Result{}, "Resume, Work 0, Work 1")

	s = begin(t, true, nil, 2)
	s.then("Pause, Open 0, Open 1")
	s.did(0, Result{}, "")
	s.after(pollPatience, "Resume, Work 0")

	s = begin(t, true, func(o *Order) { o.Tasks[1].Warm = false }, 2)
	s.then("Open 0, Hydrate 1")
}

// gathering takes a lease that gathers input to its first run.
func gathering(t *testing.T) *story {
	s := begin(t, true, func(o *Order) { o.Gather, o.Tasks[0].Gather, o.Linger = time.Second, time.Second, 0 }, 1)
	s.then("Pause, Open 0")
	s.did(0, Result{}, "Poll")
	s.Polled(s.now)
	s.then("Work 0")
	return s
}

func TestALeaseThatGathersInputFetchesAndCommitsOnce(t *testing.T) {
	s := gathering(t)
	s.did(0, took, "Seal 0")
	s.did(0, batch, "Commit 0 [0]")
	s.now = s.now.Add(longestPause) // However slow the commit is.
	s.then("Work 0")
	s.did(0, dry, "")
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "Stop idle")
}

func TestALeaseThatGathersInputFetchesOnForABacklogOrATimer(t *testing.T) {
	gathering(t).did(0, starved, "Resume")
	s := gathering(t)
	s.did(0, Result{Run: Run{Input: Dry, AwaitsUntil: s.now.Add(time.Second)}}, "Resume")
}

func TestSlowCommitsPaceFetchesToo(t *testing.T) {
	s := resting(t, nil, 1)
	s.commitOne(0, "Commit 0 [0]")
	s.now = s.now.Add(3 * interval)
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "")
	s.commitOne(0, "Commit 0 [0], Pause")
	s.now = s.now.Add(3 * interval)
	s.then("")
	s.committed(0, nil, "Poll, Settle 0")
	s.did(0, Result{}, "")
	s.Polled(s.now)
	s.commitOne(0, "Commit 0 [0]")
	s.after(longestPause, "Poll")
}

func TestATaskThatIsOnlyAtWorkDoesNotPreventAPause(t *testing.T) {
	s := resting(t, nil, 2)
	s.commitOne(0, "Commit 0 [0]")
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "")
	s.woke(1, "Work 1")
	s.now = s.now.Add(interval)
	s.woke(0, "Work 0, Yield 1")
	s.did(0, took, "Seal 0")
	s.did(0, batch, "")
	s.after(s.grace(), "Commit 0 [0], Pause")
}

func TestALeaseThatGathersInputEndsThoughMoreKeepsComing(t *testing.T) {
	s := gathering(t)
	s.did(0, starved, "Resume")
	s.commitOne(0, "Commit 0 [0]")
	s.woke(0, "Work 0")
	s.did(0, took, "")
	s.now = s.now.Add(interval)
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "Seal 0")
	s.did(0, batch, "Commit 0 [0], Pause")
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "")
	s.after(interval, "Poll")
	s.Polled(s.now)
	s.then("Stop idle")
}

func TestOneBlocksPauseDoesNotHoldBackAnothersCommit(t *testing.T) {
	s := resting(t, nil, 1, 1)
	s.commitOne(0, "Commit 0 [0]")
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "")
	s.now = s.now.Add(interval)
	s.woke(1, "Work 1")
	s.commitOne(0, "Commit 0 [0], Pause")
	s.did(1, took, "Seal 1")
	s.did(1, batch, "Commit 1 [1]")
}

func TestATrickleDoesNotWaitOutALongInterval(t *testing.T) {
	s := resting(t, func(o *Order) { o.CommitInterval = time.Second }, 1)
	s.commitOne(0, "Commit 0 [0]")
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "")
	s.now = s.now.Add(1500 * ms)
	s.commitOne(0, "Commit 0 [0]")
}

func TestATaskFinishesWhatItsHandlersBeganThoughItsLeaseEndsInAPause(t *testing.T) {
	s := resting(t, nil, 1, 1)
	s.commitOne(0, "Commit 0 [0]")
	s.committed(0, nil, "Settle 0")
	s.did(0, Result{}, "")
	s.now = s.now.Add(interval)
	s.woke(1, "Work 1")
	s.commitOne(0, "Commit 0 [0], Pause")
	s.did(1, Result{Run: Run{Midway: true}}, "")
	s.End(s.now, "new work")
	s.then("Stop new work, Work 1, Yield 1")
}

package schedule

import (
	"testing"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A busySlot is one task whose leases are answered by hand.
type busySlot struct {
	*Scheduler
	t   *testing.T
	id  topology.TaskID
	now time.Time
}

// newBusySlot returns a slot whose second lease is out.
func newBusySlot(t *testing.T, stateBytes int64, concurrency int) (*busySlot, Invoke) {
	config := usual
	config.StandbyBytes, config.StandbyAfter, config.MaxConcurrency = 100, 2*time.Second, concurrency
	s := &busySlot{New(config), t, topology.TaskID{Stage: "s"}, time.Unix(1_800_000_000, 0)}
	s.Assign(s.now, s.now, Offsets{s.id: {0}}, nil)
	s.Saw(s.now, s.id, 0, 100, 100)
	s.report(s.expect(FirstSlot, 0), lease.TimeUp, lease.TaskReport{Records: 1, StateBytes: stateBytes})
	return s, s.expect(FirstSlot, 0)
}

func (s *busySlot) report(of Invoke, ended lease.Ending, task lease.TaskReport) {
	task.TaskID, task.Outcome = s.id, lease.OK
	s.Reported(s.now, of.Lease.ID, lease.Report{Ended: ended, Tasks: []lease.TaskReport{task}})
}

// next runs the clock until an invocation, or for so long.
func (s *busySlot) next(within time.Duration) (_ Invoke, found bool) {
	for end := s.now.Add(within); ; {
		actions, next := s.Step(s.now)
		for _, action := range actions {
			if invoke, is := action.(Invoke); is {
				return invoke, true
			}
		}
		if next.IsZero() || next.After(end) {
			s.now = end
			return Invoke{}, false
		}
		s.now = next
	}
}

func (s *busySlot) expect(sandbox string, after time.Duration) Invoke {
	s.t.Helper()
	began := s.now
	invoke, _ := s.next(after)
	if invoke.Slot != sandbox || s.now.Sub(began) != after {
		s.t.Fatalf("%q was invoked after %v, want %q after %v", invoke.Slot, s.now.Sub(began), sandbox, after)
	}
	return invoke
}

func (s *busySlot) expectNone(within time.Duration) {
	s.t.Helper()
	if invoke, found := s.next(within); found {
		s.t.Fatalf("%+v was invoked", invoke)
	}
}

const standbyName = FirstSlot + "b"

func TestOnlyABusySlotWithMuchStateAndRoomHasAStandby(t *testing.T) {
	small, _ := newBusySlot(t, 99, 100)
	small.expectNone(time.Minute)

	limited, _ := newBusySlot(t, 100, 1)
	limited.expectNone(time.Minute)

	quiet, running := newBusySlot(t, 100, 100)
	quiet.expectNone(time.Second)
	quiet.report(running, lease.Idle, lease.TaskReport{Records: 1})
	quiet.expectNone(time.Hour)
}

func TestAStandbyIsBilledForATwentiethOfTheTimeAtMost(t *testing.T) {
	s, _ := newBusySlot(t, 100, 2)
	refresh := s.expect(standbyName, 2*time.Second)
	if !refresh.Lease.Standby || refresh.Lease.Tasks[0].Role != lease.Prepare {
		t.Fatalf("the lease is %+v", refresh.Lease)
	}
	s.expectNone(5 * time.Second)
	s.report(refresh, lease.TimeUp, lease.TaskReport{Working: true})
	refresh = s.expect(standbyName, 0)
	s.expectNone(time.Second)
	s.report(refresh, lease.Idle, lease.TaskReport{})
	s.report(s.expect(standbyName, 120*time.Second), lease.Idle, lease.TaskReport{})
	s.expect(standbyName, refreshEvery)
}

func TestASlotWhoseSandboxIsGoneMovesToItsStandby(t *testing.T) {
	for name, lose := range map[string]func(*busySlot, Invoke){
		"killed": func(s *busySlot, running Invoke) { s.Failed(s.now, running.Lease.ID, Failure{Kind: Killed}) },
		"recycled": func(s *busySlot, running Invoke) {
			s.report(running, lease.TimeUp, lease.TaskReport{Records: 1})
			running = s.expect(FirstSlot, 0)
			if !running.Lease.IfWarm {
				t.Fatal("a cold sandbox would keep the lease")
			}
			s.Reported(s.now, running.Lease.ID, lease.Report{Ended: lease.NotWarm})
		},
	} {
		s, running := newBusySlot(t, 100, 100)
		s.report(s.expect(standbyName, 2*time.Second), lease.Idle, lease.TaskReport{})
		lose(s, running)
		if next := s.expect(standbyName, 0).Lease; next.Standby || next.IfWarm || next.Tasks[0].Role != lease.Run {
			t.Errorf("%s: the next lease is %+v", name, next)
		}
		s.expect(FirstSlot, refreshEvery)
	}
}

func TestASlotWaitsForARefreshOnlyIfItsStandbyWasReady(t *testing.T) {
	s, running := newBusySlot(t, 100, 100)
	refresh := s.expect(standbyName, 2*time.Second)
	s.Failed(s.now, running.Lease.ID, Failure{Kind: Killed})
	running = s.expect(FirstSlot, 0)

	s.report(refresh, lease.Idle, lease.TaskReport{})
	refresh = s.expect(standbyName, refreshEvery)
	s.Failed(s.now, running.Lease.ID, Failure{Kind: Killed})
	s.expectNone(refreshPatience / 2)
	s.report(refresh, lease.Idle, lease.TaskReport{})
	if s.expect(standbyName, 0).Lease.Standby {
		t.Error("the task was not run")
	}
}

func TestASlotDoesNotWaitLongForARefreshThatHangs(t *testing.T) {
	s, running := newBusySlot(t, 100, 100)
	s.report(s.expect(standbyName, 2*time.Second), lease.Idle, lease.TaskReport{})
	hung := s.expect(standbyName, refreshEvery)
	s.Failed(s.now, running.Lease.ID, Failure{Kind: Killed})
	running = s.expect(standbyName, refreshPatience)

	s.report(hung, lease.Idle, lease.TaskReport{})
	s.expectNone(time.Second)
	s.Failed(s.now, running.Lease.ID, Failure{Kind: Killed})
	if next, _ := s.next(time.Minute); next.Slot != standbyName {
		t.Errorf("the slot moved to %q, which has never been refreshed", next.Slot)
	}
}

func TestAThrottledRefreshLeavesTheStandbyReady(t *testing.T) {
	s, running := newBusySlot(t, 100, 100)
	s.report(s.expect(standbyName, 2*time.Second), lease.Idle, lease.TaskReport{})
	s.Failed(s.now, s.expect(standbyName, refreshEvery).Lease.ID, Failure{Kind: Throttled})
	s.expectNone(time.Second)
	s.Failed(s.now, running.Lease.ID, Failure{Kind: Killed})
	s.expect(standbyName, 0)
}

func TestIdleTimeIsNoRestForAStandby(t *testing.T) {
	s, running := newBusySlot(t, 100, 100)
	s.report(s.expect(standbyName, 2*time.Second), lease.Idle, lease.TaskReport{})
	s.expectNone(time.Second)
	s.report(running, lease.Idle, lease.TaskReport{Records: 1})
	s.expectNone(time.Minute)
	s.Saw(s.now, s.id, 0, 200, 200)
	s.expect(FirstSlot, 0)
	s.expect(standbyName, refreshEvery-time.Second)
}

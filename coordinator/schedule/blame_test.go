package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/moment"
	"github.com/wadi-streams/wadi/internal/status"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A loner is a scheduler with one task that always has input, whose leases a test answers by hand.
type loner struct {
	*Scheduler
	id  topology.TaskID
	now time.Time
}

func newLoner(seed uint64) *loner {
	config := usual
	config.Seed = seed
	l := &loner{New(config), topology.TaskID{Stage: "s"}, time.Unix(1_800_000_000, 0)}
	l.Assign(l.now, l.now, Offsets{l.id: {0}}, nil)
	l.Rouse(l.now, l.id)
	return l
}

// nextLease lets time pass until there is one.
func (l *loner) nextLease() lease.Lease {
	for {
		actions, next := l.Step(l.now)
		for _, action := range actions {
			if invoke, is := action.(Invoke); is {
				return invoke.Lease
			}
		}
		l.now = next
	}
}

func (l *loner) report(order lease.Lease, ended lease.Ending, report lease.TaskReport) {
	report.TaskID = l.id
	l.Reported(l.now, order.ID, lease.Report{Ended: ended, Tasks: []lease.TaskReport{report}})
}

func (l *loner) status() status.Task { return l.Status()[0] }

func TestABlockedTaskHaltsWithinAMinute(t *testing.T) {
	for seed := range uint64(200) {
		l := newLoner(seed)
		var first time.Time
		for i := 0; l.status().Phase != status.Halted && i < 100; i++ {
			order := l.nextLease()
			if seed%2 == 0 {
				l.report(order, lease.TaskFailed, lease.TaskReport{Outcome: lease.Failed, Blocked: true, Cause: "why"})
			} else { // It replays its changelog in a new sandbox, and waits for as long as it may.
				l.now = l.now.Add(order.For)
				l.report(order, lease.TimeUp, lease.TaskReport{Outcome: lease.OK, Blocked: true, Cause: "why", Hydrating: true, Replayed: 1})
			}
			first = moment.Earliest(first, l.now)
		}
		if took := l.now.Sub(first); took < 35*time.Second || took > 50*time.Second || l.status().Cause != "why" {
			t.Fatalf("seed %d: after %v, the task is %s: %s", seed, took, l.status().Phase, l.status().Cause)
		}
	}
}

func TestDeathsThatNoHandlerExplainsBecomeAHalt(t *testing.T) {
	for _, kind := range []FailureKind{Died, Killed} {
		l := newLoner(1)
		for deaths := range deathsToHalt {
			order := l.nextLease()
			if told := order.Tasks[0].Died != ""; told != (kind == Died && deaths > 0) || l.status().Phase == status.Halted {
				t.Fatalf("kind %d, after %d deaths: the task is %s, and its lease is %+v", kind, deaths, l.status().Phase, order.Tasks[0])
			}
			l.Failed(l.now, order.ID, Failure{Kind: kind, Cause: "how it died"})
		}
		if got := l.status(); got.Phase != status.Halted || !strings.Contains(got.Cause, "raise its memory") || !strings.Contains(got.Cause, "how it died") {
			t.Errorf("kind %d: the task is %s: %s", kind, got.Phase, got.Cause)
		}
	}
}

func TestASkipEndsTheHaltThatOfferedIt(t *testing.T) {
	cases := map[string]struct {
		skip func(*loner)
		ends bool
	}{
		"moved offset":    {func(l *loner) { l.Assign(l.now, l.now, Offsets{l.id: {1}}, nil) }, true},
		"its command":     {func(l *loner) { l.Skipping(l.now, l.id, []string{"skip 12"}) }, true},
		"another command": {func(l *loner) { l.Skipping(l.now, l.id, []string{"skip 1"}) }, false},
	}
	for name, c := range cases {
		l := newLoner(1)
		for range 10 {
			l.report(l.nextLease(), lease.TaskFailed, lease.TaskReport{Outcome: lease.Halted, Cause: "run `skip 12`"})
		}
		l.now = l.now.Add(time.Second)
		c.skip(l)
		skippedAt := l.now
		for range 3 {
			order := l.nextLease()
			l.Failed(l.now, order.ID, Failure{Kind: Died, Cause: "exit"})
		}
		if ended := l.status().Cause == "exit" && l.now.Sub(skippedAt) < time.Second; ended != c.ends {
			t.Errorf("%s: after %v, the cause is %q", name, l.now.Sub(skippedAt), l.status().Cause)
		}
	}
}

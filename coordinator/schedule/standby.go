package schedule

import (
	"container/heap"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/moment"
)

const (
	// After a refresh, the next waits so many times as long as that took, and at least refreshEvery. That bounds the standby's bill.
	refreshRest  = 20
	refreshEvery = 10 * time.Second
	// refreshLease is the length of each of a refresh's leases, which is also the longest that a slot waits for its standby.
	refreshLease = 5 * time.Second
	// longestRefresh is when a standby that has still not caught up is given a rest.
	longestRefresh = 2 * time.Minute
	// standbyLife is how long after it was due a standby is taken to be gone.
	standbyLife = time.Minute
)

// A standby is a second sandbox for a busy slot with much state. It is frozen, and so free, but for a refresh now and then.
type standby struct {
	name  string
	grant *grant
	// caughtUp means that its last refresh hydrated every task.
	caughtUp bool
	// dueAt is the earliest time for its next lease, and spent is what the refresh in hand has taken.
	dueAt, alarmAt time.Time
	spent          time.Duration
}

func (b *standby) ready(now time.Time) bool {
	return b.caughtUp && now.Before(b.dueAt.Add(standbyLife))
}

// refreshAt returns when the slot's standby should next be leased, or zero.
func (s *Scheduler) refreshAt(slot *slot) time.Time {
	if s.config.StandbyBytes == 0 || slot.gone || slot.grant == nil || slot.standby.grant != nil ||
		stateBytes(slot.tasks) < s.config.StandbyBytes || slices.ContainsFunc(slot.tasks, func(t *task) bool { return t.suspected }) {
		return time.Time{}
	}
	return moment.Latest(slot.standby.dueAt, slot.grant.at.Add(s.config.StandbyAfter))
}

// reviewStandby refreshes a standby that is due, or sets its alarm.
func (s *Scheduler) reviewStandby(now time.Time, slot *slot) {
	b, at := &slot.standby, s.refreshAt(slot)
	switch {
	case at.IsZero():
		return
	case at.After(now):
	case s.hasSpareInvocation(now):
		s.refresh(now, slot)
		return
	default:
		at = now.Add(refreshEvery)
	}
	if b.alarmAt.IsZero() || at.Before(b.alarmAt) {
		b.alarmAt = at
		heap.Push(&s.alarms, alarm{at, slot})
	}
}

// hasSpareInvocation reports whether one more refresh would keep no slot waiting, even if all were due.
func (s *Scheduler) hasSpareInvocation(now time.Time) bool {
	return max(s.slots+s.refreshing, len(s.leases)) < s.config.MaxConcurrency && !s.throttledLately(now)
}

func (s *Scheduler) refresh(now time.Time, slot *slot) {
	g := &grant{slot, now, lease.Lease{ID: s.nextID(), Slot: slot.number, For: min(refreshLease, s.config.LeaseTime), Standby: true}}
	for _, t := range slot.tasks {
		if t.stateBytes > 0 {
			g.lease.Tasks = append(g.lease.Tasks, lease.Task{TaskID: t.id, Role: lease.Prepare})
		}
	}
	slot.standby.grant, s.leases[g.lease.ID] = g, g
	s.refreshing++
	s.actions = append(s.actions, Invoke{slot.standby.name, g.lease})
}

// refreshed takes a standby's lease back. Its report is nil if it gave none.
func (s *Scheduler) refreshed(now time.Time, g *grant, report *lease.Report) {
	delete(s.leases, g.lease.ID)
	s.refreshing--
	slot, b := g.slot, &g.slot.standby
	b.grant = nil
	if slot.grant == g { // The slot has moved to this sandbox, and was waiting for it.
		slot.grant = nil
		s.review(now, slot)
		return
	}
	// A refresh that lands in a new sandbox each time would never end.
	restarted := report != nil && report.Cold && b.spent > 0
	failed := report == nil || slices.ContainsFunc(report.Tasks, func(r lease.TaskReport) bool { return r.Outcome != lease.OK })
	b.caughtUp = !failed && !slices.ContainsFunc(report.Tasks, func(r lease.TaskReport) bool { return r.Hydrating || r.Working })
	b.spent += now.Sub(g.at)
	if b.caughtUp || failed || restarted || b.spent > longestRefresh {
		b.dueAt, b.spent = now.Add(max(refreshEvery, refreshRest*b.spent)), 0
	}
	s.reviewStandby(now, slot)
}

// failOver moves a slot whose sandbox is gone to its standby, if that is ready. The old name becomes the standby's.
func (slot *slot) failOver(now time.Time) {
	b := &slot.standby
	if !b.ready(now) {
		return
	}
	// An invocation beside a refresh would get a new sandbox, so the slot waits for that to end.
	slot.name, b.name, slot.grant = b.name, slot.name, b.grant
	b.caughtUp, b.dueAt, b.spent = false, now.Add(refreshEvery), 0
}

func stateBytes(tasks []*task) (sum int64) {
	for _, t := range tasks {
		sum += t.stateBytes
	}
	return sum
}

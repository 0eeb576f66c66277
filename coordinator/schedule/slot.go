package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
)

// A family is up to one lease's worth of tasks. They start in one slot, which
// splits under load, and merge back into one when the load has gone.
type family struct {
	number int
	slots  []*slot
	size   int
	// tooBig is the least state that has overfilled one of its sandboxes, or 0.
	tooBig int64
}

// A slot is tasks that share one lease at a time, and so one sandbox.
type slot struct {
	name   string
	number int64
	family *family
	tasks  []*task
	// incoming holds the tasks that are moving here.
	incoming []*task

	grant        *grant
	queued, gone bool
	alarmAt      time.Time
	// ticket is its place in the queue, which it keeps if it is throttled.
	ticket int

	// load is the share of a sandbox that it has used lately, as of loadAt.
	load   float64
	loadAt time.Time
	// changedAt is when it last split, merged or was considered for a merge.
	changedAt time.Time

	linger time.Duration
	// driedAt is when a lease ran out of input, until more arrives.
	driedAt time.Time
}

const (
	// calmFor is how long a slot stays as it is before it may merge, and the time over which load is averaged.
	calmFor = 30 * time.Second
	// mergeBelow is the load under which two slots fit in one. It is half of what splits one, so that they do not flap.
	mergeBelow = 0.4
)

// FirstSlot is the name of the slot that the first tasks start in.
const FirstSlot = "slot-0.0"

// home returns a slot with room for a new task, of the given number if it can.
func (s *Scheduler) home(now time.Time, number int64) *slot {
	n := len(s.families)
	if n == 0 || s.families[n-1].size >= lease.MaxTasks {
		s.families = append(s.families, &family{number: n})
	}
	f := s.families[len(s.families)-1]
	f.size++
	for ; ; number++ {
		switch found := f.slot(number); {
		case found == nil:
			return s.openSlot(f, number, now)
		case !found.isolated() && found.grant == nil: // A lease that is out cannot be given another task.
			return found
		}
	}
}

func (f *family) slot(number int64) *slot {
	if i := slices.IndexFunc(f.slots, func(other *slot) bool { return other.number == number }); i >= 0 {
		return f.slots[i]
	}
	return nil
}

// newSlot takes the first free number, under whose name a sandbox may still be warm.
func (s *Scheduler) newSlot(f *family, now time.Time) *slot {
	var number int64
	for f.slot(number) != nil {
		number++
	}
	return s.openSlot(f, number, now)
}

func (s *Scheduler) openSlot(f *family, number int64, now time.Time) *slot {
	created := &slot{name: fmt.Sprintf("slot-%d.%d", f.number, number), number: number, family: f, changedAt: now, loadAt: now}
	f.slots = append(f.slots, created)
	s.slots++
	return created
}

func (slot *slot) add(t *task) { slot.tasks, t.slot = append(slot.tasks, t), slot }

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func (s *Scheduler) leave(t *task) {
	t.slot.tasks = without(t.slot.tasks, t)
	t.slot.family.size--
	s.dropIfEmpty(t.slot)
}

func (s *Scheduler) dropIfEmpty(slot *slot) {
	if len(slot.tasks)+len(slot.incoming) == 0 && !slot.gone {
		slot.gone, slot.family.slots = true, without(slot.family.slots, slot)
		s.slots--
	}
}

// move hands a task to another slot of its family, whose next lease will fence it.
func (s *Scheduler) move(now time.Time, t *task, to *slot) {
	s.leave(t)
	to.add(t)
	to.family.size++
	s.cancelMove(t)
	if t.grant != nil {
		t.grant = nil
		t.want(now)
	}
}

// prepareMove has a slot hydrate a task, which its old slot runs meanwhile.
func (s *Scheduler) prepareMove(t *task, to *slot) {
	t.movingTo, to.incoming = to, append(to.incoming, t)
}

func (s *Scheduler) cancelMove(t *task) {
	if to := t.movingTo; to != nil {
		t.movingTo, to.incoming = nil, without(to.incoming, t)
		s.dropIfEmpty(to)
	}
}

func (slot *slot) moving() bool {
	return len(slot.incoming) > 0 || slices.ContainsFunc(slot.tasks, func(t *task) bool { return t.movingTo != nil })
}

func (slot *slot) isolated() bool { return len(slot.tasks) == 1 && slot.tasks[0].step() > 0 }

// dueAt returns when the slot should next be leased, or zero.
func (slot *slot) dueAt(now time.Time) (at time.Time) {
	if len(slot.incoming) > 0 {
		return now
	}
	for _, t := range slot.tasks {
		at = earliest(at, t.readyAt())
	}
	return at
}

// split parts a slot's tasks in two of about equal weight. The heaviest task stays.
func (s *Scheduler) split(now time.Time, from *slot, weight func(*task) int64, place func(*task, *slot)) {
	byWeight := slices.SortedStableFunc(slices.Values(from.tasks), func(a, b *task) int { return cmp.Compare(weight(b), weight(a)) })
	var to *slot
	var stays, goes int64
	for _, t := range byWeight {
		if weight(t) == 0 || stays <= goes {
			stays += weight(t)
			continue
		}
		if to == nil {
			to = s.newSlot(from.family, now)
			to.load, to.linger = from.load, from.linger
		}
		goes += weight(t)
		place(t, to)
	}
	if from.changedAt = now; to != nil {
		s.review(now, to)
	}
}

// isolate gives a task a slot of its own, so that it kills no other task's sandbox.
func (s *Scheduler) isolate(now time.Time, t *task) {
	if s.cancelMove(t); len(t.slot.tasks)+len(t.slot.incoming) > 1 {
		s.move(now, t, s.newSlot(t.slot.family, now))
		s.review(now, t.slot)
	}
}

// considerMerge merges a calm slot into another of its family, and returns when to consider it again.
func (s *Scheduler) considerMerge(now time.Time, from *slot) time.Time {
	if len(from.family.slots) == 1 {
		return time.Time{}
	}
	if at := from.changedAt.Add(calmFor); at.After(now) {
		return at
	}
	from.changedAt = now
	for _, into := range from.family.slots {
		if into == from || !from.fitsInto(now, into) {
			continue
		}
		into.load, into.loadAt, into.changedAt = into.loadNow(now)+from.loadNow(now), now, now
		for _, t := range slices.Clone(from.tasks) {
			// A lease cannot be given more tasks, so one that is running would keep an idle task waiting.
			if t.stateBytes > 0 && now.Sub(t.workedAt) < calmFor || into.grant != nil {
				s.prepareMove(t, into)
			} else {
				s.move(now, t, into)
			}
		}
		s.review(now, into)
		break
	}
	return now.Add(calmFor)
}

// fitsInto lets only the younger of two slots merge, so that the elder's sandbox stays warm.
func (slot *slot) fitsInto(now time.Time, other *slot) bool {
	slots := slot.family.slots
	if slices.Index(slots, other) > slices.Index(slots, slot) || slot.moving() || other.moving() {
		return false
	}
	both := slices.Concat(slot.tasks, other.tasks)
	var bytes int64
	for _, t := range both {
		bytes += t.stateBytes
	}
	tooBig := slot.family.tooBig
	return slot.loadNow(now)+other.loadNow(now) < mergeBelow && (tooBig == 0 || bytes < tooBig/2) &&
		!slices.ContainsFunc(both, func(t *task) bool { return t.suspected })
}

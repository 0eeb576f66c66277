package worker

import "time"

// A timetable is how a lease winds down inside its invocation. Each wait starts
// when the one before it ends, so a thaw does not run them all out at once.
type timetable struct {
	// work is how long records are taken.
	work time.Duration
	// handlers is how long the records in hand then have, unless the task is alone in its lease.
	handlers time.Duration
	// commits is how long the last transactions and uploads then have.
	commits time.Duration
	// stragglers is how long a task then has to return before it is given up.
	stragglers time.Duration
}

// plan divides the time left of an invocation. Up to a quarter is for winding down.
func plan(left, leaseTime time.Duration) timetable {
	reserve := min(left/4, 16*time.Second)
	return timetable{work: min(leaseTime, left-reserve), handlers: reserve / 4, commits: reserve / 2, stragglers: reserve / 8}
}

// lastCall returns how long before the deadline the handlers must be interrupted.
func (t timetable) lastCall() time.Duration { return t.commits + 2*t.stragglers }

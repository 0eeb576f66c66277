package program

import "slices"

// An EventClock is the event time of one operator: the largest that has reached it.
//
// Where the app's own stages send it records at their own pace, it is capped.
// Records then move only what it has seen, and a job moves the clock as far as the frontier allows.
type EventClock struct {
	*Clock
	// ClosesAt returns the next reading at which something closes or expires, or Never.
	ClosesAt func(*Call) (int64, error)
	// Moved, if set, is called when the job has moved the clock.
	Moved func(*Call) error

	owner  string
	origin Origin
	seen   *Clock
}

// NewEventClock returns the clock of a named operator, whose records have the given origin.
func NewEventClock(owner string, origin Origin) *EventClock {
	return &EventClock{Clock: NewStreamClock(owner, "time"), owner: owner, origin: origin, seen: &Clock{Mark: "wadi." + owner + ".max", Start: AtStreamTime}}
}

// Origin returns that of the operator's records.
func (e *EventClock) Origin() Origin { return e.origin }

// Capped reports whether a clock follows the frontier.
func (c *Call) Capped(clock *EventClock) bool { return slices.Contains(c.scope.Capped, clock) }

// Observe notes that a record has reached an operator, and returns the operator's time.
func (c *Call) Observe(clock *EventClock, at int64) int64 {
	if !c.Capped(clock) {
		return c.Advance(clock.Clock, at)
	}
	c.Advance(clock.seen, at)
	return *c.Clock(clock.Clock)
}

// Seen returns what a clock would read if it were not capped.
func (c *Call) Seen(clock *EventClock) int64 {
	return max(*c.Clock(clock.Clock), *c.Clock(clock.seen))
}

// catchUp returns the job that moves a capped clock. Results that an earlier
// operator of the stage still holds cap it too, or the pace would decide whether they are late.
func (e *EventClock) catchUp(inputs []int) *Job {
	target := func(call *Call) (int64, error) {
		held, err := call.Held(e.origin.Holds)
		return min(call.Seen(e), call.scope.Reached(inputs), held), err
	}
	return &Job{
		Name: "the closing of " + e.owner, Pace: OnFrontier, Inputs: inputs,
		Due: func(call *Call) (int64, error) {
			to, err := target(call)
			return DueIf(to > *call.Clock(e.Clock)), err
		},
		Needs: func(call *Call) (int64, error) {
			at, err := e.ClosesAt(call)
			if at <= *call.Clock(e.Clock) || at > call.Seen(e) {
				at = Never
			}
			return at, err
		},
		Run: func(call *Call) error {
			to, err := target(call)
			if err != nil {
				return err
			}
			call.Advance(e.Clock, to)
			if e.Moved == nil {
				return nil
			}
			return e.Moved(call)
		},
	}
}

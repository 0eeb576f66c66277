package program

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
)

// A Clock is a number that a task commits beside its offsets. Its address is its identity.
type Clock struct {
	// Mark is its name in the offset metadata.
	Mark string
	// FollowsStream starts a missing clock at the task's stream time, rather than at Unset.
	// Kafka Streams does not store its operators' clocks, so that is the best guess at a takeover.
	FollowsStream bool
}

// Unset is a clock that has not yet moved.
const Unset = -1

// NewClock returns one of the clocks of a named store or operator.
func NewClock(owner, which string) *Clock { return &Clock{Mark: "wadi." + owner + "." + which} }

// NewStreamClock is like NewClock, for one that follows records' times.
func NewStreamClock(owner, which string) *Clock {
	clock := NewClock(owner, which)
	clock.FollowsStream = true
	return clock
}

// Time is a task's clocks, with what it takes to undo one record's changes to them.
type Time struct {
	// Now reads the wall clock, in milliseconds.
	Now       func() int64
	MaxFuture int64
	Clocks    []*Clock
	// Stream is the largest time of any record taken, and Late how many came too late.
	Stream, Late int64
	Readings     []int64
	// Shared means that this is a copy for a handler that runs beside others, and so has no clocks.
	Shared bool

	kept struct {
		stream, late int64
		readings     []int64
	}
	// lastNow spares most records a look at the clock.
	lastNow int64
}

// Keep accepts the present readings.
func (t *Time) Keep() {
	t.kept.stream, t.kept.late, t.kept.readings = t.Stream, t.Late, append(t.kept.readings[:0], t.Readings...)
}

// Undo goes back to the last Keep.
func (t *Time) Undo() {
	t.Stream, t.Late = t.kept.stream, t.kept.late
	copy(t.Readings, t.kept.readings)
}

// Begin moves stream time to the record's.
func (c *Call) Begin() error {
	t, at := &c.scope.Time, c.Record.Time
	if t.MaxFuture > 0 && (at < 0 || at > t.lastNow+t.MaxFuture) {
		if at < 0 {
			return errors.New("its time is missing or before 1970")
		}
		if t.lastNow = t.Now(); at > t.lastNow+t.MaxFuture {
			return fmt.Errorf("its time, %s, is more than %v ahead of the clock, and would close every window before it (see wadi.MaxFuture)",
				time.UnixMilli(at).UTC().Format(time.RFC3339), time.Duration(t.MaxFuture)*time.Millisecond)
		}
	}
	t.Stream = max(t.Stream, at)
	return nil
}

// ErrNeedsTurn stops a handler that runs beside others, because it needs what only records in turn can have.
var ErrNeedsTurn = fault.Mark(fault.Outage, errors.New("the record must wait for its turn"))

// timeInTurn returns the task's clocks.
func (c *Call) timeInTurn() *Time {
	if c.scope.Shared {
		c.scope.failure = ErrNeedsTurn
	}
	return &c.scope.Time
}

// StreamTime returns the largest time of any record that the task has taken, or Unset.
func (c *Call) StreamTime() int64 { return c.timeInTurn().Stream }

// Now returns the wall clock.
func (c *Call) Now() int64 { return c.scope.Now() }

// CountLate notes that the record came after its window had closed.
func (c *Call) CountLate() { c.timeInTurn().Late++ }

// Clock returns a clock's reading, to be read or changed. Its stage must have declared it.
func (c *Call) Clock(clock *Clock) *int64 {
	t := c.timeInTurn()
	if i := slices.Index(t.Clocks, clock); i >= 0 && !t.Shared {
		return &t.Readings[i]
	}
	return new(int64(Unset)) // The use of an undeclared store is reported when it is reached.
}

// Advance moves a clock to at least the given time, and returns its reading.
func (c *Call) Advance(clock *Clock, to int64) int64 {
	reading := c.Clock(clock)
	*reading = max(*reading, to)
	return *reading
}

// Pace is what makes a job due.
type Pace int

// The paces, in the order in which their jobs run.
const (
	// Owed is work left over by the record before.
	Owed Pace = iota
	// OnStream follows stream time.
	OnStream
	// Tidying follows stream time too, and removes what nothing can read any more.
	Tidying
	// OnWall follows the wall clock, and waits for the input that came before its time.
	OnWall
	// OnCommit runs just before a commit.
	OnCommit
)

// A Job is work that no record starts. Each run takes effect whole or not at all, as a record does.
// Whether it is due follows from stores and clocks alone, so it does not matter where leases end.
type Job struct {
	Name string
	Pace Pace
	// Due returns the time at which the job has work, or Never. For Owed and OnCommit, any other time means now.
	Due func(*Call) (int64, error)
	// Run does one piece of the work. The call's record has the time that made it due.
	Run func(*Call) error
}

// Between returns a call with which to ask jobs whether they are due, while no handler runs.
func (s *Scope) Between() *Call {
	if s.between.frame == nil {
		s.between.frame = &frame{scope: s}
	}
	return &s.between
}

// InDrain marks an error that came of an earlier result falling due, and not of the record in hand.
type InDrain struct{ Err error }

func (e InDrain) Error() string { return e.Err.Error() }
func (e InDrain) Unwrap() error { return e.Err }

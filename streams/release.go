package streams

import (
	"math"
	"time"

	"github.com/wadi-streams/wadi/internal/program"
)

// inlineLimit is how many results one record may release itself. A job releases the rest, so that memory stays bounded.
const inlineLimit = 4096

// A gate holds results back until its operator's clock has passed them.
type gate struct {
	name string
	// clock is the largest time that has reached the operator.
	clock *program.Clock
	// release gives out up to limit of the results that are due, and returns how many.
	release func(call *program.Call, limit int) (int, error)
	// opensAt returns the reading of the clock at which the next result is due, or program.Never.
	opensAt func(*program.Call) (int64, error)
	// idle is how long the input must be quiet before the wall clock moves the operator's, or 0.
	idle time.Duration

	owed, seenAt, seenClock *program.Clock
}

func (g *gate) declare(b *program.Builder) {
	b.AddClocks(g.owed)
	b.AddJob(&program.Job{
		Name: "a result of " + g.name, Pace: program.Owed,
		Due: func(call *program.Call) (int64, error) { return dueIf(g.owes(call)), nil },
		Run: func(call *program.Call) error { return g.releaseUpTo(call, 1) },
	})
	if g.idle != 0 {
		b.Millis("the idle time of "+g.name, g.idle, time.Millisecond)
		b.AddClocks(g.seenAt, g.seenClock)
		b.AddJob(&program.Job{Name: "the idle closing of " + g.name, Pace: program.OnWall, Due: g.idleUntil, Run: g.moveOn})
	}
}

// owes reports whether results may be due. At a takeover they may: Kafka Streams
// looks for them only once a second, and their store would otherwise expire them first.
func (g *gate) owes(call *program.Call) bool {
	owed := *call.Clock(g.owed)
	return owed > 0 || (owed == program.Unset && *call.Clock(g.clock) != program.Unset)
}

func newGate(name string, clock *program.Clock, idle time.Duration) *gate {
	return &gate{
		name: name, clock: clock, idle: idle,
		owed: program.NewClock(name, "owed"), seenAt: program.NewClock(name, "seen"), seenClock: program.NewClock(name, "then"),
	}
}

func dueIf(due bool) int64 {
	if due {
		return math.MinInt64
	}
	return program.Never
}

// saw notes that a record has reached the operator, and moved its clock if it could.
func (g *gate) saw(call *program.Call) {
	if g.idle != 0 {
		*call.Clock(g.seenAt), *call.Clock(g.seenClock) = call.Now(), *call.Clock(g.clock)
	}
}

// open releases what is due, as part of the record in hand.
func (g *gate) open(call *program.Call) error {
	if call.Deferred {
		*call.Clock(g.owed) = 1
		return nil
	}
	if err := g.releaseUpTo(call, inlineLimit); err != nil {
		return program.InDrain{Err: err}
	}
	return nil
}

func (g *gate) releaseUpTo(call *program.Call, limit int) error {
	n, err := g.release(call, limit)
	*call.Clock(g.owed) = int64(n / limit)
	return err
}

// idleUntil takes event time to have gone on with the wall clock since the last record.
func (g *gate) idleUntil(call *program.Call) (int64, error) {
	at, err := g.opensAt(call)
	switch seenAt := *call.Clock(g.seenAt); {
	case at == program.Never || err != nil:
		return program.Never, err
	case seenAt == program.Unset:
		return 0, nil
	default:
		return seenAt + max(g.idle.Milliseconds(), at-*call.Clock(g.seenClock)), nil
	}
}

func (g *gate) moveOn(call *program.Call) error {
	if *call.Clock(g.seenAt) == program.Unset {
		g.saw(call) // The option is newer than the state.
		return nil
	}
	at, err := g.opensAt(call)
	call.Advance(g.clock, at)
	*call.Clock(g.owed) = 1
	return err
}

// forwardHeld gives out a result that was held back. It does not take the headers of the record that happens to release it.
func forwardHeld(call *program.Call, forward func() error) error {
	headers := call.Record.Headers
	defer func() { call.Record.Headers = headers }()
	call.Record.Headers = nil
	return forward()
}

package frontier

import "github.com/wadi-streams/wadi/internal/topology"

// Two kinds of record could wait far longer than any task lags, and are excused from waiting for a frontier.
//
// One is stamped ahead of the clock, and has its partition's later records behind it. It waits only until the frontier has got to
// the moment when it came. The other waits for a result that an earlier stage holds, while a wall-clock job waits for it in turn.

// clockSlack is how many milliseconds a producer's clock may be ahead of ours without being wrong.
const clockSlack = 2000

// followsClock reports whether a frontier has passed a moment, and is not itself in the future.
func followsClock(frontier, since, now int64) bool {
	return since != Unset && since <= frontier && frontier <= now+clockSlack
}

// excuses reports whether records need not wait for an input's frontier.
func (m *Merge) excuses(in *Input) bool {
	return followsClock(in.open(), m.Future, m.reviewedAt) || (in.heldUp && m.Asked != Unset && max(in.Wall, in.Drain.Wall) >= m.Asked)
}

// hasFuture reports whether a record that is ahead of the clock waits for its turn.
func (m *Merge) hasFuture() bool {
	for _, in := range m.Inputs {
		last := in.Head
		if in.Buffered() {
			last = in.BufferedUntil
		}
		if in.Order > 0 && last != Never && last > m.reviewedAt+clockSlack {
			return true
		}
	}
	return false
}

// excusedBy is excuses for a task that has committed its wait.
func (p Progress) excusedBy(bound Bound, now int64) bool {
	return followsClock(bound.Open, p.Future, now) || (bound.HeldBy.Reason == Holding && p.Asked != Unset && bound.Wall >= p.Asked)
}

// heldUp reports whether the records of one of a task's inputs wait for a result that an earlier stage holds.
// No wall-clock job further on waits for those.
func (b bounder) heldUp(stage topology.Stage, inputs []Progress, i int) bool {
	for j, other := range stage.Inputs {
		if other.Buffered() && other.Order <= stage.Inputs[i].Order && inputs[j].Need != Never {
			if bound := b.written(other); bound.HeldBy.Reason == Holding && bound.Open < inputs[j].Need {
				return true
			}
		}
	}
	return false
}

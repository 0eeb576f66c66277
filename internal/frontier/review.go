package frontier

import (
	"slices"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A Need is an event time that a job waits for some inputs to reach.
type Need struct {
	Inputs []int
	At     int64
	// Open means that idle sources do not hold it back, even beyond what the task has seen.
	Open bool
	// Siblings means that it is the task's siblings that must reach it.
	Siblings bool
}

// surveying is what a task knows of when to make its next survey.
type surveying struct {
	reviewedAt, surveyedAt, quietAt int64
	// busyAt is when a record or a frontier last moved.
	busyAt int64
	// stale means that records have been read since the last survey, and urgent that a stride has ended.
	stale, urgent bool
}

var notSurveyed = surveying{surveyedAt: Unset, quietAt: Never, busyAt: Unset}

// Review works out what the task waits for, given what its jobs do.
func (m *Merge) Review(now int64, jobs []Need) {
	if !m.linked {
		return
	}
	// Until every head is known, what was committed may still be so.
	known := !slices.ContainsFunc(m.Inputs, func(in *Input) bool { return in.next() == Unfetched })
	m.reviewedAt, m.following = now, m.following[:0]
	if m.Future == Unset && m.hasFuture() {
		m.Future = now
	}
	for _, in := range m.Inputs {
		in.drain()
		if !in.Frontier {
			in.reviewWatermark(now)
		}
		if in.took {
			in.TookAt, in.took, m.busyAt = now, false, now
		}
		if known {
			in.Need, in.Paused = Never, 0
		}
		in.NeedWall, in.NeedSiblings = Never, Never
		if in.Timing.Barrier && !m.covered(in) {
			in.NeedWall = m.Asked
		}
	}
	for _, in := range m.Inputs {
		if at := in.next(); at != Never && at != Unfetched {
			m.reviewHead(in, known)
		}
	}
	for _, job := range jobs {
		m.reviewJob(job)
	}
	if m.Waits() || (m.stale && m.relays()) {
		m.sight(now)
	}
}

// reviewWatermark follows the latest record, rather than the largest, while that is ahead of the clock.
func (in *Input) reviewWatermark(now int64) {
	switch largest := max(in.Watermark, in.Time, in.Stamp); {
	case largest <= now+clockSlack:
		in.Watermark = largest
	case in.last != Unset:
		in.Watermark = max(in.last, in.Stamp)
	default:
		in.Watermark = max(in.watermark(in.Input), in.Stamp)
	}
}

func (m *Merge) reviewHead(in *Input, known bool) {
	if known && !in.Frontier && !m.mayTake(in) {
		in.Paused = 1
	}
	if slices.ContainsFunc(m.Inputs, func(other *Input) bool {
		return follows(in, other) && other.next() != Unfetched && other.next() < in.next()
	}) {
		return // The earlier record's needs come first.
	}
	free := true
	for _, other := range m.Inputs {
		if follows(in, other) && m.awaits(in, other) {
			other.Need, free = min(other.Need, in.next()), false
		}
	}
	if free && in.Buffered() {
		in.Need = Unset // No lag shows that it is there.
	}
}

func (m *Merge) reviewJob(job Need) {
	if job.Siblings {
		m.following = append(m.following, job)
		for _, i := range job.Inputs {
			m.Inputs[i].NeedSiblings = min(m.Inputs[i].NeedSiblings, job.At)
		}
		return
	}
	for _, i := range job.Inputs {
		in := m.Inputs[i]
		reached := in.frontier()
		if job.Open {
			reached = in.open()
		}
		if in.Frontier && reached < job.At {
			in.Need = min(in.Need, job.At)
		}
	}
}

// Waits reports whether, at the last review, the task had work that waits for other tasks.
func (m *Merge) Waits() bool { return len(m.following) > 0 || m.Blocked() }

// Blocked is like Waits, but leaves out results that are not yet due.
func (m *Merge) Blocked() bool {
	return m.Ahead != Unset || slices.ContainsFunc(m.Inputs, func(in *Input) bool { return in.Need != Never || in.NeedWall != Never })
}

// relays reports whether later stages rely on this task's own surveys while it is behind.
func (m *Merge) relays() bool {
	return m.Eager || slices.ContainsFunc(m.stage.Flows, func(flow topology.Flow) bool {
		return flow.Barrier || slices.ContainsFunc(flow.From, func(i int) bool { return m.Inputs[i].Frontier })
	})
}

// The times between a task's surveys, in milliseconds. One that waits in vain looks less and less often.
const (
	busyPause             = 100
	leastPause, mostPause = 20, 250
)

// NextSurvey returns when the task should next look at the others, or Never, and how old a survey it can use.
func (m *Merge) NextSurvey(busy bool) (at, since int64) {
	at, since = Never, max(m.surveyedAt+1, m.Asked)
	switch waits := m.Waits(); {
	case m.urgent, m.Asked > m.surveyedAt && slices.ContainsFunc(m.Inputs, func(in *Input) bool { return !m.covered(in) }):
		at = 0
	case waits && !busy:
		at = min(m.surveyedAt+min(max((m.surveyedAt-m.busyAt)/4, leastPause), mostPause), m.quietAt)
		if ripens := m.Inputs[0].ripensAt(m.stage.Idle()); ripens != Unset {
			at = min(at, ripens)
		}
	case waits, m.stale && m.relays():
		at = m.surveyedAt + busyPause
	}
	return at, since
}

// sight notes what the task has seen, if that is more than at the last sighting.
func (m *Merge) sight(now int64) {
	if !slices.ContainsFunc(m.Inputs, func(in *Input) bool { return in.Frontier || in.heard != Unset }) {
		return
	}
	idle, all := m.stage.Idle(), &m.Inputs[0].Sightings
	if all[1].At != Unset && all[1].At+idle <= now {
		m.dropSightings(1)
	}
	n := slices.IndexFunc(all[:], func(s checkpoint.Sighting) bool { return s.At == Unset })
	if n < 0 {
		n = checkpoint.MaxSightings
	}
	if n > 0 && !slices.ContainsFunc(m.Inputs, func(in *Input) bool { return exceeds(in.seen(), in.Sightings[n-1]) }) {
		return
	}
	// The newest is replaced while it is near the one before, which bounds both their number and any record's wait.
	if n == checkpoint.MaxSightings || (n > 1 && all[n-2].At != ripe && now-all[n-2].At < idle/(checkpoint.MaxSightings-2)) {
		n--
	}
	for _, in := range m.Inputs {
		in.Sightings[n] = in.seen()
		in.Sightings[n].At = max(now, ripe+1)
	}
}

func (in *Input) seen() checkpoint.Sighting {
	seen := checkpoint.Sighting{Time: max(in.Time, in.Received, in.heard), End: Unset}
	if in.Order > 0 && !in.Frontier {
		seen.Time, seen.End = max(seen.Time, in.Watermark), in.High
	}
	return seen
}

func exceeds(s, other checkpoint.Sighting) bool { return s.Time > other.Time || s.End > other.End }

// ripen returns, by input, the newest sighting that is an idle time old, or nil.
func (m *Merge) ripen(now int64) (sighted []checkpoint.Sighting) {
	n := 0
	for all := m.Inputs[0].Sightings; n < checkpoint.MaxSightings && all[n].At != Unset && all[n].At+m.stage.Idle() <= now; {
		n++
	}
	if n == 0 {
		return nil
	}
	m.dropSightings(n - 1)
	for _, in := range m.Inputs {
		in.Sightings[0].At = ripe
		sighted = append(sighted, in.Sightings[0])
	}
	return sighted
}

func (m *Merge) dropSightings(n int) {
	for _, in := range m.Inputs {
		for i := copy(in.Sightings[:], in.Sightings[n:]); i < checkpoint.MaxSightings; i++ {
			in.Sightings[i] = checkpoint.Sighting{At: Unset, Time: Unset, End: Unset}
		}
	}
}

package kafka

import (
	"errors"
	"time"
)

// ErrUnserved means that a leader keeps serving nothing from an offset below its own stable end.
var ErrUnserved = errors.New("the leader serves nothing from there")

// A broker may have to read tiered storage within a fetch's wait. So a stream that is behind and
// gets nothing waits longer, by doubling steps, and is given up only when all of them have failed.
const (
	leastLongPoll = 500 * time.Millisecond
	longPollSteps = 4
	unservedAfter = 5 * time.Second
)

// A drought is a run of fetches at one offset that should have had data. It outlasts its stream, as a lease may be shorter.
type drought struct {
	id     TopicID
	offset int64
	since  time.Time
	steps  int
}

func (d drought) wait() time.Duration { return leastLongPoll << min(d.steps, longPollSteps-1) }

// starve notes a fetch that gave a stream nothing though it is behind, and reports whether to give up.
// The fetch counts only if it was fair: no other partition took the room that this one needed.
func (f *Fetcher) starve(s *Stream, waited time.Duration, fair bool) (giveUp bool) {
	d, found := f.droughts[s.partition]
	if !found || d.id != s.id || d.offset != s.next {
		d = drought{id: s.id, offset: s.next, since: time.Now()}
	}
	if fair && waited >= d.wait() {
		d.steps++
		giveUp = d.steps >= longPollSteps && time.Since(d.since) >= unservedAfter
	}
	f.droughts[s.partition], s.longPoll = d, max(s.longPoll, d.wait())
	return giveUp
}

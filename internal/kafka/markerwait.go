package kafka

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

const (
	markerWaitStep    = time.Millisecond
	longestMarkerWait = 50 * time.Millisecond
)

// A markerWait spares the requests that are in vain while Kafka writes the markers of an id's last transaction.
// It learns to last a little less than those take: about one request still comes too early, so it adds little latency.
type markerWait struct {
	length  time.Duration
	endedAt time.Time
	// early counts the requests since then that came too early.
	early int
}

// start tells that a transaction has ended.
func (m *markerWait) start(now time.Time) { m.endedAt, m.early = now, 0 }

func (m *markerWait) await(ctx context.Context) {
	if left := m.length - time.Since(m.endedAt); left > 0 {
		async.Sleep(ctx, left)
	}
}

// learn tells that the markers are there. One slow marker moves the wait only a step.
func (m *markerWait) learn() {
	switch {
	case m.endedAt.IsZero():
	case m.early == 0:
		m.length -= m.length / 8
	case m.early > 1:
		m.length = min(m.length+markerWaitStep, longestMarkerWait)
	}
	m.endedAt = time.Time{}
}

package kafka

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

// OpenInput is like [Fetcher.OpenAfter], for a stream that [Fetcher.Pause] applies to.
func (f *Fetcher) OpenInput(topic Topic, partition int32, from int64, epoch int32, limit int, changed func(Status)) *Stream {
	return f.open(topic, partition, from, epoch, limit, true, changed)
}

// Pause keeps inputs and watches from starting a fetch until Resume. Steady input then costs one fetch a broker for each commit.
func (f *Fetcher) Pause() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paused = true
}

// Resume ends a pause. It returns when each broker that had stopped has answered again, or ctx ends.
func (f *Fetcher) Resume(ctx context.Context) {
	var answers []async.Signal
	f.mu.Lock()
	f.paused = false
	for _, b := range f.brokers {
		if b.pollEnds.IsZero() && len(b.streams) > 0 {
			b.resumed, b.changedAt = async.NewSignal(), time.Now()
			answers = append(answers, b.resumed)
			b.wake.Raise()
		}
	}
	f.mu.Unlock()
	for _, answered := range answers {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
}

// stopped reports whether a pause applies to all of a broker's streams. The caller holds the mutex.
func (f *Fetcher) stopped(b *brokerLoop) bool {
	if !f.paused {
		return false
	}
	for s := range b.streams {
		if !s.pauses {
			return false
		}
	}
	return true
}

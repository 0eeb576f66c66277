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

// Resume ends a pause.
func (f *Fetcher) Resume() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paused = false
	for _, b := range f.brokers {
		b.wake.Raise()
	}
}

// Poll fetches once from each broker that a pause has stopped. It returns when they have answered, or ctx ends.
func (f *Fetcher) Poll(ctx context.Context) {
	var answers []async.Signal
	f.mu.Lock()
	for _, b := range f.brokers {
		if b.pollEnds.IsZero() && len(b.streams) > 0 {
			b.polled, b.changedAt = async.NewSignal(), time.Now()
			answers = append(answers, b.polled)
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
	if !f.paused || b.polled != nil {
		return false
	}
	for s := range b.streams {
		if !s.pauses {
			return false
		}
	}
	return true
}

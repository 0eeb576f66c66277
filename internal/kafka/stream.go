package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/record"
)

// Why a stream ends, other than an outage.
var (
	ErrOutOfRange   = errors.New("the offset is outside the log")
	ErrTopicChanged = errors.New("the topic was deleted or re-created")
)

// ErrHeldBack means that a read was given up while it waited for an open transaction.
var ErrHeldBack = errors.New("is held back by an open transaction")

// A Stream is one partition's committed data, fetched a little ahead of its reader.
type Stream struct {
	fetcher   *Fetcher
	partition Partition
	id        TopicID
	// limit is the bytes asked for at a time, or 0 for a watch.
	limit   int
	changed func(Status)
	// pauses means that [Fetcher.Pause] applies to it.
	pauses bool

	// The rest is guarded by the fetcher's mutex.
	broker *brokerLoop
	// epoch makes a broker that has lost the lead say so. It would otherwise serve as a follower, which may lag.
	epoch int32
	// batchEpoch is the leader epoch of the batch before next, and checkedEpoch that of the last leader known to hold it.
	batchEpoch, checkedEpoch int32
	// longPoll is the least wait of its fetches, from when one brought nothing until it has caught up.
	longPoll     time.Duration
	next         int64
	chunks       []chunk
	queued       int
	status       Status
	failingSince time.Time
	// heardAt is when a watch was opened or last answered.
	heardAt time.Time
}

type chunk struct {
	record.Reader
	size int
}

// Status is what a stream last heard of its partition.
type Status struct {
	// Stable is the last stable offset, and High the high watermark. Both are -1 until the first answer.
	Stable, High int64
	// Unwatched is how long a watch went without a fetch before this answer, because of [Fetcher.SpaceWatches].
	Unwatched time.Duration
	// Err is why the stream ended.
	Err error
}

// Reached reports whether position is known to be at the stable end.
func (s Status) Reached(position int64) bool { return s.Stable >= 0 && position >= s.Stable }

// Take returns the next fetched data, if any, and the status. It reports an
// error only after all that was fetched before it, unless the log was truncated.
func (s *Stream) Take() (data record.Reader, ok bool, status Status) {
	s.fetcher.mu.Lock()
	defer s.fetcher.mu.Unlock()
	status = s.status
	if len(s.chunks) == 0 {
		return data, false, status
	}
	wasFull := s.full()
	taken := s.chunks[0]
	s.chunks[0] = chunk{}
	s.chunks, s.queued = s.chunks[1:], s.queued-taken.size
	if wasFull && s.broker != nil {
		s.broker.nudge(s)
	}
	status.Err = nil
	return taken.Reader, true, status
}

func (s *Stream) full() bool { return s.queued > s.limit/2 }

// slack returns how long the stream can wait for a fetch. The caller holds the mutex.
func (s *Stream) slack() time.Duration {
	if s.limit > 0 {
		return 0
	}
	return s.fetcher.watchGap
}

// Close stops the stream and drops what it had fetched.
func (s *Stream) Close() {
	s.fetcher.mu.Lock()
	defer s.fetcher.mu.Unlock()
	s.detach()
	s.chunks = nil
}

func (s *Stream) detach() {
	if s.broker != nil {
		delete(s.broker.streams, s)
		s.broker = nil
	}
}

// Read gives each the committed data from one offset up to at least another.
func (f *Fetcher) Read(ctx context.Context, topic Topic, partition int32, from, to int64, limit int, each func(*record.Reader) error) error {
	if from >= to {
		return nil
	}
	changed := async.NewSignal()
	stream := f.Open(topic, partition, from, limit, func(Status) { changed.Raise() })
	defer stream.Close()
	for from < to {
		data, ok, status := stream.Take()
		switch {
		case ctx.Err() != nil && !ok && status.Reached(from):
			return fmt.Errorf("%v %w at offset %d: %w", stream.partition, ErrHeldBack, from, context.Cause(ctx))
		case ctx.Err() != nil && !ok && status.Stable > from:
			return fmt.Errorf("%v has served nothing from offset %d, though its stable end is %d: %w", stream.partition, from, status.Stable, context.Cause(ctx))
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case status.Err != nil:
			return status.Err
		case ok:
			if err := errors.Join(each(&data), data.Err()); err != nil {
				return err
			}
			from = data.Position()
		default:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// firstAnswer opens a stream, waits until its leader has answered, and returns why it ended, if it did.
func firstAnswer(ctx context.Context, open func(changed func(Status)) *Stream) error {
	answers := make(chan error, 1)
	defer open(func(status Status) {
		select {
		case answers <- status.Err:
		default:
		}
	}).Close()
	select {
	case err := <-answers:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

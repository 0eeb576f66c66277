package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/record"
)

// An input is one partition being read. It lasts one turn, so nothing fetched
// before a task was lost is ever processed.
type input struct {
	index     int
	partition kafka.Partition
	stream    *kafka.Stream
	data      record.Reader
	status    kafka.Status
	// head is the next record, while held.
	head record.Record
	held bool
	// headTime orders the head among the inputs, and time is the largest taken.
	headTime, time int64
	// gathered is how many more records may be taken before the state is shown the keys ahead.
	gathered int
}

// offset stands after trailing markers and aborted data, so that lag can reach zero.
func (in *input) offset() int64 {
	if in.held {
		return in.head.Offset
	}
	return in.data.Position()
}

// fill finds the input's next record, if it has been fetched.
func (r *run) fill(in *input) error {
	for !in.held {
		if in.held = in.data.Next(&in.head); in.held || in.data.Err() != nil {
			if in.held && len(r.inputs) > 1 {
				in.headTime = r.processor.TimeOf(r.turn.Interrupt, in.index, &in.head)
			}
			return in.data.Err()
		}
		data, fetched, status := in.stream.Take()
		if in.status = status; !fetched {
			return status.Err
		}
		if in.data, r.fetchedAt = data, time.Now(); r.state.Lazy() {
			r.state.Prefetch(data.Keys())
		}
	}
	return nil
}

// gather lets the state read ahead of an input whose head is about to be taken.
func (r *run) gather(in *input) {
	in.gathered = r.state.Gather(in.index, func(yield func([]byte) bool) {
		if yield(in.head.Key) {
			in.data.Keys()(yield)
		}
	})
	if in.gathered == 0 {
		r.attention.Store(true)
	}
}

// next returns the input whose record has the earliest time, the first such
// input winning a tie. While an input has records that are not yet fetched,
// it returns nil, since one of them may be earlier. Dry means that all are at their ends.
func (r *run) next(ctx context.Context) (earliest *input, dry bool, err error) {
	for _, in := range r.inputs {
		if err := r.fill(in); err != nil {
			return nil, false, r.explain(ctx, in, err)
		}
		switch {
		case !in.held && !in.status.Reached(in.data.Position()):
			return nil, false, nil
		case in.held && (earliest == nil || in.headTime < earliest.headTime):
			earliest = in
		}
	}
	return earliest, earliest == nil, nil
}

// explain turns a position outside the log into a halt: it is never moved by guess.
func (r *run) explain(ctx context.Context, in *input, err error) error {
	if !errors.Is(err, kafka.ErrOutOfRange) {
		return err
	}
	starts, startErr := r.shared.Kafka.Starts(ctx, in.partition)
	if startErr != nil {
		return errors.Join(err, startErr)
	}
	at, start := in.data.Position(), starts[in.partition]
	if at < start {
		return manifest.Deleted(in.partition, at, start)
	}
	return fault.Haltf("the offset in %v, %d, is past the partition's end, so the log was truncated: run `wadi accept-loss --topic %s` to go on from its end",
		in.partition, at, in.partition.Topic)
}

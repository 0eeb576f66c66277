package main

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/streams"
)

func even(b *streams.Builder) stream { return streams.From(b, in) }

// uneven takes 20 µs a record in its first partition, which is about ten times as long as in the others.
func uneven(b *streams.Builder) stream {
	return streams.Process(even(b), func(_ context.Context, r input, emit func([]byte) error) error {
		if r.Partition == 0 && r.Offset%250 == 0 {
			time.Sleep(5 * time.Millisecond)
		}
		return emit(r.Value)
	})
}

func regrouped(s stream) stream {
	return streams.SelectKey(s, group).Repartition("groups", codec.String(), codec.Bytes())
}

func stagedWindow(source func(*streams.Builder) stream) func(*wadi.App) {
	return joins(func(b *streams.Builder) {
		send(regrouped(source(b)).Window(streams.Tumbling(window).Final()).Count("counts"))
	})
}

func stagedJoin(source func(*streams.Builder) stream) func(*wadi.App) {
	return joins(func(b *streams.Builder) {
		streams.JoinTable(regrouped(source(b)), streams.TableFrom(b, other, "rows"), product).To(out)
	})
}

func versionedJoin(b *streams.Builder) {
	streams.JoinTable(streams.From(b, in).Grace("wait", gap), streams.VersionedTableFrom(b, other, "rows", window), product).To(out)
}

// eventTimers sends 1 for each record that its key's next does not follow within the gap.
func eventTimers() func(*wadi.App) {
	timers := wadi.NewEventTimers("timers", codec.String())
	return stage(func(ctx context.Context, r input) error { return timers.Set(ctx, r.Key, r.Time.Add(gap)) },
		wadi.OnTimer(timers, func(ctx context.Context, key string, _ time.Time) error { return out.Send(ctx, key, 1) }))
}

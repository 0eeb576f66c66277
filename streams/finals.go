package streams

import (
	"strconv"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
)

// finals returns the gate that gives out each window once it has closed, and the earliest stamp that it holds.
func (w *windowing[K, V, A]) finals(g *group, name string) (finals *gate, earliest moment) {
	// Windows have been given out up to the first so many that are ordered at next.
	next, given := program.NewClock(name, "next"), program.NewClock(name, "given")
	// Kafka Streams keeps how far it has got under the store's own name, as the clock less the grace.
	theirs := &program.Clock{Mark: name}
	grace := w.grace.Milliseconds()
	unreleased := func(call *program.Call, until int64, limit int) program.Span {
		span := program.Span{From: *call.Clock(next), Skip: int(max(0, *call.Clock(given))), Until: until, Limit: limit}
		if mark := *call.Clock(theirs); mark != program.Unset && mark+grace-w.lifetime() >= span.From {
			span.From, span.Skip = mark+grace-w.lifetime()+1, 0
		}
		return span
	}

	earliest = func(call *program.Call) (int64, error) {
		first, err := call.ByTime(w.store.Store, unreleased(call, program.Never, 1))
		if len(first) == 0 {
			return program.Never, err
		}
		return first[0].At, nil
	}
	release := func(call *program.Call, limit int) (int, error) {
		now := *call.Clock(w.clock.Clock)
		span := unreleased(call, now-w.lifetime(), limit)
		closed, err := call.ByTime(w.store.Store, span)
		for i := 0; i < len(closed) && err == nil; i++ {
			if closed[i].At != span.From {
				span.From, span.Skip = closed[i].At, 0
			}
			span.Skip++
			*call.Clock(next), *call.Clock(given) = span.From, int64(span.Skip)
			err = w.giveOut(call, closed[i])
		}
		if len(closed) < limit && now >= grace {
			call.Advance(theirs, now-grace)
		}
		return len(closed), err
	}
	finals = newGate(name, w.clock, w.idle, release, later(earliest, w.lifetime()))
	g.addFor(w.clock.Origin(), program.NewPart(func(b *program.Builder) {
		b.AddClocks(next, given, theirs)
		finals.declare(b)
	}))
	return finals, earliest
}

func (w *windowing[K, V, A]) giveOut(call *program.Call, closed program.Entry) error {
	raw, slot := w.store.Split(closed.Key)
	if w.kind == sessions {
		closed.Time = slot.End
	}
	if call.Discard {
		*call.Record = record.Record{Key: raw, Value: closed.Value, Time: closed.Time, Headers: w.headersOf(slot)}
		return nil
	}
	key, err := w.store.DecodeKey(call, raw)
	if err != nil {
		return err
	}
	value, err := w.store.DecodeValue(call, closed.Value)
	if err != nil {
		return err
	}
	result := heldResult{of: w.store.Store.Name, key: closed.Key}
	return result.forward(call, func() error { return w.emit(call, key, slot, some(value), closed.Time) })
}

// headersOf tells the reader of a dead letter which window it is for.
func (w *windowing[K, V, A]) headersOf(slot program.Slot) []record.Header {
	if w.kind != sessions {
		slot.End = slot.Start + w.size.Milliseconds()
	}
	return []record.Header{{Key: "wadi.window.start", Value: strconv.AppendInt(nil, slot.Start, 10)}, {Key: "wadi.window.end", Value: strconv.AppendInt(nil, slot.End, 10)}}
}

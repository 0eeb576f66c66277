package streams

import (
	"math"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/program"
)

// A windowing is one windowed aggregation.
type windowing[K, V, A any] struct {
	Windows
	store   *program.Windows[K, A]
	clock   *program.Clock
	add     fold[K, V, A]
	merge   func(K, A, A) A
	results *node[change[WindowKey[K], A]]
}

// An arrival is one record in a windowing.
type arrival[K, V, A any] struct {
	*windowing[K, V, A]
	call  *program.Call
	key   K
	raw   []byte
	value V
	time  int64
	// Windows ordered before open have closed, and late means that the record fell in one.
	open int64
	late bool
}

func aggregateWindows[K, V, A any](from WindowedStream[K, V], step, name string, values codec.Codec[A], add fold[K, V, A], merge func(K, A, A) A) Windowed[K, A] {
	s := from.stream
	w := &windowing[K, V, A]{
		Windows: from.windows, clock: program.NewStreamClock(name, "time"), add: add, merge: merge, results: newNode[change[WindowKey[K], A]](s.node.group),
		store: program.NewWindows(program.NewStore(name, from.windows.layout(), s.keys, values), s.keys, values, from.windows.retention()),
	}
	var finals *gate
	if w.final {
		finals = w.finals(s.node.group, name)
	}
	s.node.declare(step+" in windows "+name, func(b *program.Builder) {
		w.check(b, name)
		w.store.Declare(b)
		b.AddClocks(w.clock)
	})
	s.node.then(func(call *program.Call, e event[K, V]) (err error) {
		if !e.key.OK || (!e.value.OK && w.kind == sliding) {
			return nil
		}
		a := arrival[K, V, A]{windowing: w, call: call, key: e.key.Value, value: e.value.Value, time: e.time}
		moves := e.time > *call.Clock(w.clock)
		a.open = call.Advance(w.clock, e.time) - w.lifetime() + 1
		if a.raw, err = w.store.Key(call, a.key); err == nil {
			err = a.place()
		}
		if err == nil && a.late {
			call.CountLate()
			err = from.late.forward(call, e)
		}
		if err != nil || finals == nil {
			return err
		}
		if finals.saw(call); !moves {
			return nil // No window has closed.
		}
		return finals.open(call)
	})
	return Windowed[K, A]{w.results, s.keys, values, w.Windows}
}

func (a *arrival[K, V, A]) place() error {
	switch a.kind {
	case sliding:
		return a.slide()
	case sessions:
		return a.joinSessions()
	}
	size, advance := a.size.Milliseconds(), a.advance.Milliseconds()
	for start := max(0, a.time-size+advance) / advance * advance; start <= a.time; start += advance {
		old, err := a.store.At(a.call, a.raw, program.Slot{Start: start})
		if err == nil {
			err = a.addTo(start, old)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addTo adds the record to the window with the given start, unless that has closed.
func (a *arrival[K, V, A]) addTo(start int64, old program.Row[A]) error {
	if start < a.open {
		a.late = true
		return nil
	}
	return a.write(program.Slot{Start: start}, a.add(a.key, a.value, found(old)), latest(old, a.time))
}

func (a *arrival[K, V, A]) write(slot program.Slot, value A, time int64) error {
	if _, err := a.store.Set(a.call, a.raw, slot, value, time); err != nil || a.final {
		return err
	}
	if a.kind == sessions {
		time = slot.End
	}
	return a.emit(a.call, a.key, slot, some(value), time)
}

func (w *windowing[K, V, A]) emit(call *program.Call, key K, slot program.Slot, value Maybe[A], at int64) error {
	window := Window{time.UnixMilli(slot.Start), time.UnixMilli(slot.End)}
	if w.kind != sessions {
		window.End = window.Start.Add(w.size)
	}
	return w.results.forward(call, change[WindowKey[K], A]{key: WindowKey[K]{key, window}, new: value, time: at})
}

// joinSessions makes one session of the record and all that lie within the gap of it.
func (a *arrival[K, V, A]) joinSessions() error {
	gap := a.size.Milliseconds()
	near, err := a.store.Between(a.call, a.raw, a.time-gap, math.MaxInt64)
	if err != nil {
		return err
	}
	near = slices.DeleteFunc(near, func(s program.Held[A]) bool { return s.Start > a.time+gap })
	joined := program.Slot{Start: a.time, End: a.time}
	for _, s := range near {
		joined.Start, joined.End = min(joined.Start, s.Start), max(joined.End, s.End)
	}
	if a.late = joined.End < a.open; a.late {
		return nil
	}
	var total Maybe[A]
	for _, s := range near {
		if total.OK {
			s.Value = a.merge(a.key, total.Value, s.Value)
		}
		if total = some(s.Value); joined.Start == joined.End {
			continue
		}
		if err = a.store.Clear(a.call, a.raw, s.Slot, a.time); err == nil && !a.final {
			err = a.emit(a.call, a.key, s.Slot, Maybe[A]{}, s.End)
		}
		if err != nil {
			return err
		}
	}
	return a.write(joined, a.add(a.key, a.value, total), a.time)
}

// finals returns the gate that gives out each window once it has closed.
func (w *windowing[K, V, A]) finals(g *group, name string) *gate {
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

	finals := newGate(name, w.clock, w.idle)
	finals.opensAt = func(call *program.Call) (int64, error) {
		first, err := call.ByTime(w.store.Store, unreleased(call, program.Never, 1))
		if len(first) == 0 {
			return program.Never, err
		}
		return first[0].At + w.lifetime(), nil
	}
	finals.release = func(call *program.Call, limit int) (int, error) {
		now := *call.Clock(w.clock)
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
	g.add(program.NewPart(func(b *program.Builder) {
		b.AddClocks(next, given, theirs)
		finals.declare(b)
	}))
	return finals
}

func (w *windowing[K, V, A]) giveOut(call *program.Call, closed program.Entry) error {
	raw, slot := w.store.Split(closed.Key)
	if call.Discard {
		call.Subject = raw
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
	if w.kind == sessions {
		closed.Time = slot.End
	}
	return forwardHeld(call, func() error { return w.emit(call, key, slot, some(value), closed.Time) })
}

// forwardHeld gives out a result that was held back. It does not take the headers of the record that happens to release it.
func forwardHeld(call *program.Call, forward func() error) error {
	headers := call.Record.Headers
	defer func() { call.Record.Headers = headers }()
	call.Record.Headers = nil
	return forward()
}

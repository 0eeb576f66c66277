package streams

import (
	"bytes"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/program"
)

// A Maybe is a value that may be missing, such as the other side of a left join.
type Maybe[T any] struct {
	Value T
	OK    bool
}

func some[T any](value T) Maybe[T] { return Maybe[T]{value, true} }

func found[T any](row program.Row[T]) Maybe[T] { return Maybe[T]{row.Value, row.Found} }

// An event is a record on its way through operators. A missing key or value is null.
type event[K, V any] struct {
	key   Maybe[K]
	value Maybe[V]
	time  int64
	// headers is nil while they are still those of the input.
	headers []wadi.Header
}

func eventOf[K, V any](r *wadi.Record[K, V]) event[K, V] {
	return event[K, V]{key: Maybe[K]{r.Key, !r.NullKey}, value: Maybe[V]{r.Value, !r.NullValue}, time: r.Time.UnixMilli()}
}

func (e event[K, V]) record() wadi.Record[K, V] {
	return wadi.Record[K, V]{Key: e.key.Value, NullKey: !e.key.OK, Value: e.value.Value, NullValue: !e.value.OK, Time: time.UnixMilli(e.time), Headers: e.headers}
}

// headersOf returns an event's own headers, or else a copy of the input's.
func headersOf(call *program.Call, own []wadi.Header) []wadi.Header {
	if own == nil {
		for _, header := range call.Record.Headers {
			own = append(own, wadi.Header{Key: header.Key, Value: bytes.Clone(header.Value)})
		}
	}
	return own
}

func withValue[K, V, W any](e event[K, V], value Maybe[W]) event[K, W] {
	return event[K, W]{e.key, value, e.time, e.headers}
}

// A node hands what an operator gives out to the operators that follow it, depth first and in the order that they were added.
type node[T any] struct {
	*group
	origin program.Origin
	next   []func(*program.Call, T) error
}

func newNode[T any](g *group, origin program.Origin) *node[T] {
	return &node[T]{group: g, origin: origin}
}

// add adds the parts of an operator that takes the node's records.
func (n *node[T]) add(parts ...wadi.StagePart) { n.addFor(n.origin, parts...) }

// countUpdates says that an operator's results depend on each of the node's records, although they may come in any order.
// Any that are updates of an aggregate must then be those of one that took its own in order.
func (n *node[T]) countUpdates() {
	n.add(program.NewPart(func(b *program.Builder) { b.Counted = append(b.Counted, n.origin) }))
}

func (n *node[T]) then(next func(*program.Call, T) error) { n.next = append(n.next, next) }

func (n *node[T]) forward(call *program.Call, item T) error {
	for _, next := range n.next {
		if err := next(call, item); err != nil {
			return err
		}
	}
	return nil
}

// forwardPart is forward for an operator that may make several results of one record.
func (n *node[T]) forwardPart(call *program.Call, item T) error {
	if !call.Identifies() {
		return n.forward(call, item)
	}
	return call.Part(func() error { return n.forward(call, item) })
}

// pipe adds an operator that has one input and one output.
func pipe[T, U any](from *node[T], step string, operate func(call *program.Call, item T, to *node[U]) error) *node[U] {
	to := newNode[U](from.group, from.origin)
	from.declare(step, nil)
	from.then(func(call *program.Call, item T) error { return operate(call, item, to) })
	return to
}

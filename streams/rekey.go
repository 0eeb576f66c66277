package streams

import (
	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/program"
)

// Rekeyed is records whose keys have changed, so that they no longer lie in
// their keys' partitions. Only Repartition leads from it to a stateful operator.
type Rekeyed[K, V any] struct{ node *node[event[K, V]] }

// A Pair is a key and a value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// SelectKey replaces each key.
func SelectKey[K, V, L any](s Stream[K, V], to func(K, V) L) Rekeyed[L, V] {
	return Map(s, func(key K, value V) (L, V) { return to(key, value), value })
}

// Map replaces each key and value.
func Map[K, V, L, W any](s Stream[K, V], to func(K, V) (L, W)) Rekeyed[L, W] {
	return Rekeyed[L, W]{pipe(s.node, "map", func(call *program.Call, e event[K, V], next *node[event[L, W]]) error {
		key, value := to(e.key.Value, e.value.Value)
		mapped := event[L, W]{key: some(key), time: e.time, headers: e.headers}
		if e.value.OK {
			mapped.value = some(value)
		}
		return next.forward(call, mapped)
	})}
}

// FlatMap replaces each record with one for each of the pairs returned.
func FlatMap[K, V, L, W any](s Stream[K, V], to func(K, V) []Pair[L, W]) Rekeyed[L, W] {
	return Rekeyed[L, W]{pipe(s.node, "flat-map", func(call *program.Call, e event[K, V], next *node[event[L, W]]) error {
		for _, pair := range to(e.key.Value, e.value.Value) {
			if err := next.forward(call, event[L, W]{some(pair.Key), some(pair.Value), e.time, e.headers}); err != nil {
				return err
			}
		}
		return nil
	})}
}

// Filter keeps the records for which keep is true.
func (r Rekeyed[K, V]) Filter(keep func(K, V) bool) Rekeyed[K, V] {
	return Rekeyed[K, V]{filter(r.node, keep)}
}

// To sends the records to a topic.
func (r Rekeyed[K, V]) To(topic *wadi.Topic[K, V]) { sink(r.node, topic) }

// Repartition moves the records to their keys' partitions, through the topic of [wadi.NewRepartition].
func (r Rekeyed[K, V]) Repartition(name string, keys codec.Codec[K], values codec.Codec[V], options ...wadi.RepartitionOption) Stream[K, V] {
	return through(r.node, wadi.NewRepartition(name, keys, values, options...))
}

// Repartition moves the records to the partitions that murmur2 gives their keys, in a topic that can have another partition count.
func (s Stream[K, V]) Repartition(name string, options ...wadi.RepartitionOption) Stream[K, V] {
	return through(s.node, wadi.NewRepartition(name, s.keys, stored(s.node.group, s.values, name), options...))
}

func through[K, V any](from *node[event[K, V]], topic *wadi.Topic[K, V]) Stream[K, V] {
	sink(from, topic)
	return From(from.builder, topic, wadi.AllowNullKeys(), wadi.AllowNullValues())
}

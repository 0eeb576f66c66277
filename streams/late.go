package streams

import (
	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/program"
)

// A lateTopic takes the records that come too late for a window or join.
type lateTopic[K, V any] struct {
	topic *wadi.Topic[K, V]
	used  bool
}

// LateTo returns the stream for a join of streams, or a window, that sends this stream's late records to a topic.
// A record is late for a join once those that it could match are no longer kept. Such records are counted in any case.
func (s Stream[K, V]) LateTo(topic *wadi.Topic[K, V]) Stream[K, V] {
	late := &lateTopic[K, V]{topic: topic}
	s.node.addPart(program.NewPart(func(b *program.Builder) {
		if !late.used {
			b.Mistake("LateTo would send nothing: give what it returns straight to Window, or to a join of streams")
		}
	}))
	s.late = late
	return s
}

// lateRecords returns the node to which an operator gives the stream's late records.
func (s Stream[K, V]) lateRecords() *node[event[K, V]] {
	records := newNode[event[K, V]](s.node.group, s.node.origin)
	if s.late != nil {
		s.late.used = true
		sink(records, s.late.topic)
	}
	return records
}

package sim

import (
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
)

// brokers is the Kafka cluster.
type brokers struct {
	topics  map[string]*topic
	ids     map[string]*transactionalID
	offsets kafka.Offsets
	// pending holds the offsets of transactions whose markers have not reached the group, by producer id.
	pending map[int64]*pendingOffsets
	// written numbers the group's offsets in the order in which they were sent, as a late marker cannot replace later ones.
	written  map[kafka.Partition]int
	lastSent int

	// past, while set, is what a broker that is behind the others answers.
	past *past
	// Until downUntil, the brokers in the bit set down do not answer.
	down      uint
	downUntil time.Duration
}

type topic struct {
	id         kafka.TopicID
	partitions []*partition
	config     kafka.Config
}

type pendingOffsets struct {
	offsets kafka.Offsets
	written int
	of      *transaction
}

type past struct {
	offsets kafka.Offsets
	// ends holds those of changelogs.
	ends map[kafka.Partition]int64
}

const brokerCount = 3

func (b *brokers) create(name string, partitions int32, config kafka.Config) {
	id := sha256.Sum256([]byte(name))
	b.topics[name] = &topic{id: kafka.TopicID(id[:]), config: config}
	b.grow(name, partitions)
}

func (b *brokers) grow(name string, to int32) {
	for t := b.topics[name]; int32(len(t.partitions)) < to; {
		id := kafka.Partition{Topic: name, Index: int32(len(t.partitions))}
		t.partitions = append(t.partitions, &partition{Partition: id, name: id.String(), epochs: []int64{0}})
	}
}

func (b *brokers) partition(id kafka.Partition) *partition {
	return b.topics[id.Topic].partitions[id.Index]
}

// partitions returns those of the named topics, or of all.
func (b *brokers) partitions(names ...string) (all []*partition) {
	if names == nil {
		names = slices.Sorted(maps.Keys(b.topics))
	}
	for _, name := range names {
		all = append(all, b.topics[name].partitions...)
	}
	return all
}

func (b *brokers) changelogs() []*partition {
	return slices.DeleteFunc(b.partitions(), func(p *partition) bool { return !b.topics[p.Topic].config.Compacts })
}

func (b *brokers) describe(names ...string) kafka.Topics {
	described := kafka.Topics{}
	for _, name := range names {
		if t := b.topics[name]; t != nil {
			described[name] = kafka.Topic{Name: name, ID: t.id, Leaders: make([]int32, len(t.partitions)), InSync: brokerCount}
		}
	}
	return described
}

// unreachable reports whether the broker that serves something is down. Its name decides which that is.
func (b *brokers) unreachable(name string, now time.Duration) bool {
	if now >= b.downUntil {
		return false
	}
	var sum uint
	for _, c := range []byte(name) {
		sum += uint(c)
	}
	return b.down&(1<<(sum%brokerCount)) != 0
}

func among(offsets kafka.Offsets, partitions []kafka.Partition) kafka.Offsets {
	found := kafka.Offsets{}
	for _, p := range partitions {
		if offset, committed := offsets[p]; committed {
			found[p] = offset
		}
	}
	return found
}

// held reports whether a transaction has sent offsets for any of the partitions, and has not ended.
func (b *brokers) held(partitions []kafka.Partition) bool {
	for _, pending := range b.pending {
		if slices.ContainsFunc(partitions, func(p kafka.Partition) bool { _, sent := pending.offsets[p]; return sent }) {
			return true
		}
	}
	return false
}

func (b *brokers) markGroup(producer int64, commit bool) {
	pending := b.pending[producer]
	delete(b.pending, producer)
	if pending == nil || !commit {
		return
	}
	for p, offset := range pending.offsets {
		if pending.written > b.written[p] {
			b.offsets[p], b.written[p] = offset, pending.written
		}
	}
}

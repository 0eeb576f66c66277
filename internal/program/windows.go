package program

import (
	"encoding/binary"
	"time"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Windows is a window or session store, with the keys and retention of Kafka Streams'.
// Entries are ordered by a window's start, or by a session's end.
type Windows[K, V any] struct {
	Shelf[K, V]
	retention time.Duration
	// newest is the largest such time that has been written. Entries are kept for the retention before it.
	newest *Clock
	// Operator, if set, is the clock of the operator that the store serves. Entries expire no sooner than it says.
	Operator *Clock
}

// NewWindows returns a store with the layout Window or Session.
func NewWindows[K, V any](store *Store, keys codec.Codec[K], values codec.Codec[V], retention time.Duration) *Windows[K, V] {
	w := &Windows[K, V]{Shelf: Shelf[K, V]{store, keys, values}, retention: retention, newest: &Clock{Mark: "wadi." + store.Name + ".newest", Start: AtStreamTime}}
	store.Horizon = w.Horizon
	return w
}

// Declare adds the store to a stage.
func (w *Windows[K, V]) Declare(b *Builder) {
	if b.AddStore(w.Store) {
		b.Millis("the retention of store "+w.Store.Name, w.retention, 0)
		b.AddClocks(w.newest)
		b.AddJob(Expiry(w.Store, w.expiresBefore))
	}
}

// Horizon returns the earliest time that the store still holds.
func (w *Windows[K, V]) Horizon(call *Call) int64 {
	now := *call.Clock(w.newest)
	if w.Operator != nil {
		now = min(now, *call.Clock(w.Operator))
	}
	return max(0, now-max(1, w.retention.Milliseconds())+1)
}

// Outlives returns the first reading of the operator's clock, after the present one, at which an entry is the given length of time old.
func (w *Windows[K, V]) Outlives(call *Call, age int64) (int64, error) {
	first, err := call.ByTime(w.Store, Span{From: *call.Clock(w.Operator) - age + 1, Until: Never, Limit: 1})
	if len(first) == 0 {
		return Never, err
	}
	return first[0].At + age, nil
}

// expiresBefore keeps a session for one more millisecond, in which it closes and its final result is read.
func (w *Windows[K, V]) expiresBefore(call *Call) int64 {
	if w.sessions() {
		return w.Horizon(call) - 1
	}
	return w.Horizon(call)
}

// A Slot is where an entry lies within its key. A window has a start, and a
// sequence number if its store keeps duplicates. A session has a start and an end.
type Slot struct {
	Start, End int64
	Sequence   int32
}

func (w *Windows[K, V]) sessions() bool { return w.Store.Layout == topology.Session }

func (w *Windows[K, V]) orderOf(slot Slot) int64 {
	if w.sessions() {
		return slot.End
	}
	return slot.Start
}

// join reuses the room after key, so only one result is valid at a time.
func (w *Windows[K, V]) join(key []byte, slot Slot) []byte {
	key = binary.BigEndian.AppendUint64(key, uint64(w.orderOf(slot)))
	if w.sessions() {
		return binary.BigEndian.AppendUint64(key, uint64(slot.Start))
	}
	return binary.BigEndian.AppendUint32(key, uint32(slot.Sequence))
}

// Split parts a stored key into the encoded key and its slot.
func (w *Windows[K, V]) Split(stored []byte) ([]byte, Slot) { return w.Store.split(stored) }

func (s *Store) split(stored []byte) ([]byte, Slot) {
	n := len(stored) - s.Layout.KeySuffix()
	if s.Layout == topology.Session {
		return stored[:n:n], Slot{End: int64(binary.BigEndian.Uint64(stored[n:])), Start: int64(binary.BigEndian.Uint64(stored[n+8:]))}
	}
	return stored[:n:n], Slot{Start: int64(binary.BigEndian.Uint64(stored[n:])), Sequence: int32(binary.BigEndian.Uint32(stored[n+8:]))}
}

// At reads one slot of an encoded key.
func (w *Windows[K, V]) At(call *Call, key []byte, slot Slot) (Row[V], error) {
	if w.orderOf(slot) < w.Horizon(call) {
		return Row[V]{}, nil
	}
	return w.Get(call, w.join(key, slot))
}

// Set writes one slot. One that is older than the retention is dropped, and it returns by how much.
func (w *Windows[K, V]) Set(call *Call, key []byte, slot Slot, value V, time int64) (missedBy int64, err error) {
	call.Advance(w.newest, w.orderOf(slot))
	if missedBy = w.expiresBefore(call) - w.orderOf(slot); missedBy > 0 {
		_, err := call.Store(w.Store)
		return missedBy, err
	}
	return 0, w.Put(call, w.join(key, slot), value, time)
}

// Retention returns how long entries are kept, in milliseconds.
func (w *Windows[K, V]) Retention() int64 { return w.retention.Milliseconds() }

// Append adds a value beside any others at the same time.
func (w *Windows[K, V]) Append(call *Call, key []byte, value V, time int64) error {
	store, err := call.Store(w.Store)
	if err == nil {
		_, err = w.Set(call, key, Slot{Start: time, Sequence: store.Sequence()}, value, time)
	}
	return err
}

// Clear deletes one slot. Like any write, it moves the retention on.
func (w *Windows[K, V]) Clear(call *Call, key []byte, slot Slot, time int64) error {
	call.Advance(w.newest, w.orderOf(slot))
	return w.Delete(call, w.join(key, slot), time)
}

// A Held is a slot and what it holds.
type Held[V any] struct {
	Slot
	Value V
	Time  int64
}

// Between returns an encoded key's entries that are ordered from one time to another, both included.
func (w *Windows[K, V]) Between(call *Call, key []byte, from, to int64) ([]Held[V], error) {
	newest := *call.Clock(w.newest)
	return w.held(call, key, Period{From: max(from, w.Horizon(call)), To: min(to, newest), ToEnd: to >= newest})
}

func (w *Windows[K, V]) held(call *Call, key []byte, in Period) (held []Held[V], err error) {
	store, err := call.Store(w.Store)
	if err != nil {
		return nil, err
	}
	slots, err := store.Slots(call.scope.slots[:0], key, in)
	defer clear(slots)
	if call.scope.slots = slots; len(slots) > 0 {
		held = make([]Held[V], len(slots))
	}
	for i := 0; i < len(slots) && err == nil; i++ {
		_, held[i].Slot = w.Split(slots[i].Key)
		held[i].Time = slots[i].Time
		held[i].Value, err = decodeStored(call, store, w.Values, false, slots[i].Value)
	}
	if err != nil {
		return nil, err
	}
	return held, nil
}

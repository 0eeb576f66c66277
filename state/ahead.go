package state

import (
	"bytes"
	"iter"
	"slices"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/state/cache"
	"github.com/wadi-streams/wadi/state/disk"
)

const (
	// gatherEvery is how many records pass between two looks at whether gathering would pay.
	gatherEvery = 1024
	// leastGathered is the fewest keys that are worth a pass over a small database.
	leastGathered = 128
)

// A subject is the key of the record in hand, and the input that it came from.
type subject struct {
	input int
	key   []byte
}

// A demand is how many of an input's recent records had a key that its handler read from Pebble.
type demand struct {
	records, misses int
	// since is the earliest window that the last of them wanted.
	since int64
}

// Expect tells the state which record is in hand.
func (s *State) Expect(input int, key []byte) { s.subject = subject{input, key} }

func (s *Store) demandOf(input int) *demand {
	for len(s.demands) <= input {
		s.demands = append(s.demands, demand{})
	}
	return &s.demands[input]
}

func (s *Store) missed(key []byte, since int64) {
	if subject := s.state.subject; bytes.Equal(key, subject.key) {
		d := s.demandOf(subject.input)
		d.misses, d.since = d.misses+1, since
	}
}

// Gather caches the entries under the keys of an input's next records, in the stores
// that are often missing them. Read together they cost a third as much as one by one.
// It returns after how many records to call it again. With 0, tend the state first.
func (s *State) Gather(input int, keys iter.Seq[[]byte]) (records int) {
	var wanting []*Store
	var each int64
	for _, store := range s.Stores {
		if d := store.demandOf(input); !store.Whole() && d.misses > d.records/16 && !s.Lazy() {
			wanting, each = append(wanting, store), each+max(store.typical, 2*cache.EntryBytes)
		} else {
			*d = demand{records: gatherEvery}
		}
	}
	if len(wanting) == 0 {
		return gatherEvery
	}
	s.account()
	allowed := s.allowance()
	s.cramped = s.cached.own > allowed/4*3
	if s.cramped {
		return 0
	}
	room := (allowed - s.cached.own) / 8 * 7
	for _, store := range wanting {
		d := store.demandOf(input)
		var missing [][]byte
		missing, records = store.lacks(keys, d.since, int(max(1, room/each)))
		if records >= gatherEvery {
			d.records, d.misses = 0, 0
		}
		d.records += records
		// Each table's filter is read whole, so a larger database takes more keys to pay.
		if int64(len(missing)) >= leastGathered+s.disk.Size()>>17 {
			store.gather(missing, d.since, room/int64(len(wanting)))
			d.misses += len(missing)
		}
	}
	return records
}

// lacks returns up to limit of the keys that are not cached, as Pebble has them, and how many keys it looked at.
func (s *Store) lacks(keys iter.Seq[[]byte], since int64, limit int) (missing [][]byte, seen int) {
	var copies cache.Arena
	for key := range keys {
		seen++
		if key != nil && !s.Knows(key, since) {
			missing = append(missing, copies.Join(s.Changelog[:], key))
		}
		if len(missing) == limit {
			break
		}
	}
	return missing, seen
}

// gather gives up quietly: the handler's own reads will meet any error again.
func (s *Store) gather(keys [][]byte, since, room int64) {
	cache.SortByKey(keys, func(key []byte) []byte { return key })
	keys = slices.CompactFunc(keys, bytes.Equal)
	before, done := s.Size(), int64(0)
	more := func() bool {
		done++
		return s.Size()-before < room
	}
	if s.Layout.KeySuffix() == 0 {
		_ = s.state.disk.GetAll(keys, func(key, stored []byte) bool {
			s.Adopt(key[disk.PrefixSize:], stored)
			return more()
		})
	} else {
		for _, key := range keys {
			if s.LoadSlots(key[disk.PrefixSize:], since) != nil || !more() {
				break
			}
		}
	}
	s.typical = (s.Size() - before) / max(1, done)
}

// Warm makes the reads of up to a [cache.Run] of keys quicker, in every store, if they come soon.
func (s *State) Warm(keys [][]byte) {
	for _, store := range s.Stores {
		store.Warm(keys)
	}
}

// Lazy reports whether reads may still have to wait for S3.
func (s *State) Lazy() bool { return s.disk != nil && !s.disk.FS.Filled() }

// Prefetch fetches, in the background, the blocks that hold these keys in any store.
// Each key need be valid only until the next.
func (s *State) Prefetch(keys iter.Seq[[]byte]) {
	var onDisk []kafka.TopicID
	for _, store := range s.Stores {
		if !store.Whole() && store.Layout.KeySuffix() == 0 {
			onDisk = append(onDisk, store.Changelog)
		}
	}
	if len(onDisk) > 0 {
		s.disk.Prefetch(onDisk, keys)
	}
}

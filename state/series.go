package state

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/wadi-streams/wadi/internal/program"
)

// A series is the cached windows or sessions of one key, in order. It lets a
// join find them with one lookup, where a scan would search all keys.
type series struct {
	key   string
	slots []row
	// Pebble has no slot from this time until the far future that the series lacks.
	coveredFrom int64
	// Most keys are short and have few slots, and so take one allocation.
	first  [3]row
	inline [16]byte
}

const (
	seriesOverhead = 152
	// Times before farFuture start with a zero byte, so few other keys lie among a key's slots.
	farFuture = 1 << 56
)

// split parts a key into that of its series, and the time that orders it there.
func (c *cache) split(key string) (of string, at int64) {
	n := len(key) - c.suffix
	return key[:n], int64(binary.BigEndian.Uint64(lend(key[n:])))
}

func (c *cache) findSeries(key string) *series {
	if c.lastSeries == nil || c.lastSeries.key != key {
		c.lastSeries = c.series[key]
	}
	return c.lastSeries
}

func (c *cache) seriesFor(key string) *series {
	if c.findSeries(key) == nil {
		s := &series{coveredFrom: program.Never}
		s.key, s.slots = hold(s.inline[:], key), s.first[:0]
		c.series[s.key], c.lastSeries, c.size = s, s, c.size+seriesOverhead+int64(len(key))
	}
	return c.lastSeries
}

// search returns where a key is, or belongs. An empty one comes first among those of its time.
func (s *series) search(at int64, key string) (int, bool) {
	if n := len(s.slots); n == 0 || s.slots[n-1].at < at {
		return n, false
	}
	return slices.BinarySearchFunc(s.slots, key, func(slot row, key string) int {
		if slot.at != at {
			return cmp.Compare(slot.at, at)
		}
		return cmp.Compare(slot.key, key)
	})
}

func (c *cache) findSlot(key string) *entry {
	of, at := c.split(key)
	if s := c.findSeries(of); s != nil {
		if i, found := s.search(at, key); found {
			return s.slots[i].entry
		}
	}
	return nil
}

func (c *cache) coversSlot(key string) bool {
	of, at := c.split(key)
	s := c.findSeries(of)
	return s != nil && s.coveredFrom <= at && at < farFuture
}

func (c *cache) addSlot(e *entry) {
	of, at := c.split(e.key)
	s := c.seriesFor(of)
	i, _ := s.search(at, e.key)
	if s.slots = slices.Insert(s.slots, i, row{at, e}); cap(s.slots) > len(s.first) {
		clear(s.first[:]) // They would keep expired entries alive.
	}
}

// buried reports whether forgetting an entry would move a great many slots. A spill takes them from the front instead.
func (c *cache) buried(e *entry) bool {
	const many = 256
	if c.suffix == 0 {
		return false
	}
	of, at := c.split(e.key)
	slots := c.findSeries(of).slots
	return len(slots) > many && slots[0].entry != e && at < slots[len(slots)-many].at
}

func (c *cache) forgetSlot(e *entry) {
	of, at := c.split(e.key)
	s := c.findSeries(of)
	// Slots mostly go oldest first, and the later ones need not move.
	if i, _ := s.search(at, e.key); i == 0 && len(s.slots) > 8 {
		s.slots[0], s.slots = row{}, s.slots[1:]
	} else {
		s.slots = slices.Delete(s.slots, i, i+1)
	}
	if !e.unsaved {
		s.coveredFrom = program.Never
	}
	if len(s.slots) == 0 {
		delete(c.series, s.key)
		c.lastSeries, c.size = nil, c.size-seriesOverhead-int64(len(of))
	}
}

// Slots appends the windows or sessions of a key that lie in a period. Their bytes are valid until the store next changes.
func (s *Store) Slots(into []program.Entry, key []byte, in program.Period) ([]program.Entry, error) {
	if !s.whole {
		if err := s.loadSlots(key, in); err != nil {
			return nil, err
		}
	}
	found := s.findSeries(view(key))
	if found == nil {
		return into, nil
	}
	first, _ := found.search(in.From, "")
	for _, slot := range found.slots[first:] {
		if slot.at > in.To || (in.Limit > 0 && len(into) == in.Limit) {
			break
		}
		if slot.value != nil {
			into = append(into, program.Entry{Key: lend(slot.key), Value: slot.value, Time: slot.time, At: slot.at})
		}
	}
	return into, nil
}

func (s *Store) loadSlots(key []byte, in program.Period) error {
	found := s.seriesFor(view(key))
	to := in.To
	if in.ToEnd {
		to = max(to, farFuture-1)
	}
	if to < farFuture {
		to = min(to, found.coveredFrom-1)
	}
	if in.From > to {
		return nil
	}
	s.missed(key, in.From)
	bound := func(at int64) []byte { return binary.BigEndian.AppendUint64(slices.Clip(key), uint64(at)) }
	err := s.state.disk.each(s.Changelog, bound(in.From), bound(to+1), func(stored string, value []byte) bool {
		// A longer key that starts with this one can lie among its slots.
		if len(stored) == len(key)+s.suffix && s.find(stored) == nil {
			s.adopt(stored, value)
		}
		return true
	})
	if err == nil && to >= min(farFuture, found.coveredFrom)-1 {
		found.coveredFrom = min(found.coveredFrom, in.From)
	}
	return err
}

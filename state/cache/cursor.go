package cache

import (
	"bytes"
	"cmp"

	"github.com/wadi-streams/wadi/internal/program"
)

// order starts to keep the entries in order of key.
func (c *Cache) order() {
	c.ordered = &sorted{compare: func(a, b row) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return bytes.Compare(c.keyOf(a.id), c.keyOf(b.id))
	}}
	var present []id
	for i, e := range c.entries.all() {
		if e.hasValue() {
			present = append(present, i)
		}
	}
	SortByKey(present, c.keyOf)
	for _, i := range present {
		c.reorder(i, true)
	}
}

func (c *Cache) reorder(i id, present bool) {
	r := row{rankOf(c.keyOf(i)), i}
	if present {
		c.ordered.insert(r)
	} else {
		c.ordered.remove(r)
	}
}

// Scan walks the keys from one up to, but without, another. A nil end is unbounded.
func (c *Cache) Scan(from, to []byte) (program.Cursor, error) {
	if c.ordered == nil {
		c.order()
	}
	s := &cursor{cache: c, to: to, version: -1}
	s.from = append(s.room[:0], from...)
	if c.whole {
		return s, nil
	}
	disk, err := c.config.Entries.Iterate(from, to)
	if err != nil {
		return nil, err
	}
	s.disk, s.passedFrom = disk, append([]byte{}, from...)
	return s, nil
}

// SomeKeys returns up to n keys from the cache and as many from the disk. Unlike Scan, it does not make the cache keep its order.
func (c *Cache) SomeKeys(n int) (keys [][]byte, err error) {
	for _, e := range c.entries.all() {
		if len(keys) == n {
			break
		}
		if e.hasValue() {
			keys = append(keys, bytes.Clone(c.entries.key(e)))
		}
	}
	if c.whole {
		return keys, nil
	}
	cached := len(keys)
	err = c.config.Entries.Each(nil, nil, func(key, _ []byte) bool {
		if c.find(key) == 0 {
			keys = append(keys, bytes.Clone(key))
		}
		return len(keys)-cached < n
	})
	return keys, err
}

// A cursor merges the cache with the disk. The handler may write between
// steps, and then it seeks the cache afresh; the disk stands still.
type cursor struct {
	cache *Cache
	// from is the least key that has not been passed.
	from, to []byte
	room     [48]byte
	// next is the place of the cache's next entry, as of a version of its order.
	next    place
	version int

	// disk is nil once it has no more keys. It stands at key, which is nil until it has sought.
	disk Iterator
	key  []byte
	// The disk has given no key since passedFrom, when it had made so many steps.
	passedFrom []byte
	steps      int
	// successor is room for the least key after another.
	successor []byte
}

// worthAGap is how many keys a scan must pass in vain for that to be noted.
const worthAGap = 16

func (s *cursor) Next() (program.Entry, error) {
	c := s.cache
	found := s.nextCached()
	onDisk, err := s.seekUncached(found)
	switch {
	case err != nil:
		return program.Entry{}, err
	case onDisk:
		stored, err := s.disk.Value()
		if err != nil {
			return program.Entry{}, err
		}
		found = program.Entry{Key: s.key}
		found.Value, found.Time = c.unpack(stored)
		s.passedFrom, s.steps = after(s.passedFrom, s.key), s.disk.Steps()
	case found.Value == nil:
		return found, nil
	default:
		s.next = c.ordered.after(s.next)
	}
	s.from = after(s.from, found.Key)
	return found, nil
}

// after returns the least key that follows another, in room.
func after(room, key []byte) []byte { return append(append(room[:0], key...), 0) }

// nextCached returns a nil value if the cache has no more.
func (s *cursor) nextCached() program.Entry {
	c := s.cache
	if s.version != c.ordered.version {
		rank := rankOf(s.from)
		s.next = c.ordered.seek(func(r row) bool { return r.at > rank || (r.at == rank && bytes.Compare(c.keyOf(r.id), s.from) >= 0) })
		s.version = c.ordered.version
	}
	i := c.ordered.row(s.next).id
	if i == 0 || (s.to != nil && bytes.Compare(c.keyOf(i), s.to) >= 0) {
		return program.Entry{}
	}
	e := c.entries.at(i)
	return program.Entry{Key: c.entries.key(e), Value: c.entries.value(e), Time: e.time}
}

// seekUncached moves the disk to its next key that the cache lacks. It reports whether that comes before the cache's next entry.
func (s *cursor) seekUncached(cached program.Entry) (first bool, err error) {
	for s.disk != nil && err == nil {
		switch {
		case s.key == nil || bytes.Compare(s.key, s.from) < 0:
		case cached.Value != nil && bytes.Compare(cached.Key, s.key) <= 0:
			return false, nil
		case s.cache.find(s.key) == 0:
			return true, nil
		}
		err = s.step()
	}
	return false, err
}

// step moves the disk on, over any gap, and notes a long way that gave nothing as one.
func (s *cursor) step() (err error) {
	c := s.cache
	s.successor = after(s.successor, s.key)
	if s.key == nil {
		s.successor = append(s.successor[:0], s.passedFrom...)
	}
	switch n, inGap := c.gaps.around(s.successor); {
	case inGap && c.gaps.list[n].to == nil:
		s.key = nil
	case inGap:
		s.key, err = s.disk.Seek(c.gaps.list[n].to)
	case s.key == nil:
		s.key, err = s.disk.Seek(s.successor)
	default:
		s.key, err = s.disk.Next()
	}
	if err != nil {
		return err
	}
	if steps := s.disk.Steps(); steps-s.steps >= worthAGap {
		passed := gap{s.passedFrom, s.key, steps - s.steps}
		if s.key == nil {
			passed.to = s.to
		}
		c.gaps.add(passed)
		s.steps = steps
	}
	if s.key == nil {
		s.Close()
	}
	return nil
}

func (s *cursor) Close() {
	if s.disk != nil {
		s.disk.Close()
		s.disk = nil
	}
}

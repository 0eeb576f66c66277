package state

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"

	"github.com/wadi-streams/wadi/internal/program"
)

// Scan walks the keys from one up to, but without, another. A nil end is unbounded.
func (s *Store) Scan(from, to []byte) (program.Cursor, error) {
	if s.ordered == nil {
		s.ordered = btree.NewG(32, func(a, b *entry) bool { return a.key < b.key })
		for e := range s.all() {
			if e.value != nil {
				s.ordered.ReplaceOrInsert(e)
			}
		}
	}
	c := &cursor{store: s, pivot: entry{key: string(from)}, to: to}
	if !s.whole {
		var err error
		if c.disk, err = s.state.disk.scan(s.Changelog, from, to); err != nil {
			return nil, err
		}
		c.disk.First()
	}
	return c, nil
}

// SomeKeys returns up to n keys from the cache and as many from Pebble. Unlike Scan, it does not make the cache keep its order.
func (s *Store) SomeKeys(n int) (keys [][]byte, err error) {
	for e := range s.all() {
		if len(keys) == n {
			break
		}
		if e.value != nil {
			keys = append(keys, []byte(e.key))
		}
	}
	if s.whole {
		return keys, nil
	}
	cached := len(keys)
	err = s.state.disk.each(s.Changelog, nil, nil, func(key string, _ []byte) bool {
		if s.find(key) == nil {
			keys = append(keys, []byte(key))
		}
		return len(keys)-cached < n
	})
	return keys, err
}

// A cursor merges the cache with Pebble. The handler may write between
// steps, and then it seeks the cache afresh; Pebble stands still.
type cursor struct {
	store *Store
	// pivot is the first key wanted, or once begun, the last key given.
	pivot entry
	begun bool
	to    []byte
	disk  *pebble.Iterator
	// ahead is the cache's next entries, as of so many of its reorders.
	ahead    []*entry
	room     [16]*entry
	reorders int
}

func (c *cursor) Next() (found program.Entry, err error) {
	cached := c.nextCached()
	if c.disk != nil {
		for ; c.disk.Valid(); c.disk.Next() {
			key := c.disk.Key()[prefixSize:]
			if cached != nil && cached.key < string(key) {
				break
			}
			if c.store.find(view(key)) == nil && c.wants(view(key)) {
				c.pivot.key, c.begun = string(key), true
				stored, err := c.store.state.disk.value(c.disk)
				if err == nil {
					found.Key = key
					found.Value, found.Time = c.store.unpack(stored)
				}
				return found, err
			}
		}
		if err := c.disk.Error(); err != nil {
			return found, c.store.state.disk.failed(err)
		}
	}
	if cached == nil {
		return found, nil
	}
	c.pivot.key, c.begun = cached.key, true
	return program.Entry{Key: lend(cached.key), Value: cached.value, Time: cached.time}, nil
}

func (c *cursor) wants(key string) bool { return !c.begun || key > c.pivot.key }

func (c *cursor) nextCached() *entry {
	if len(c.ahead) > 0 && !c.wants(c.ahead[0].key) {
		c.ahead = c.ahead[1:]
	}
	if len(c.ahead) == 0 || c.reorders != c.store.reorders {
		c.seekCache()
	}
	if len(c.ahead) == 0 || (c.to != nil && c.ahead[0].key >= view(c.to)) {
		return nil
	}
	return c.ahead[0]
}

func (c *cursor) seekCache() {
	most := len(c.room)
	if c.begun && c.reorders != c.store.reorders {
		most = 1 // The handler will probably write again.
	}
	c.ahead, c.reorders = c.room[:0], c.store.reorders
	c.store.ordered.AscendGreaterOrEqual(&c.pivot, func(e *entry) bool {
		if c.wants(e.key) {
			c.ahead = append(c.ahead, e)
		}
		return len(c.ahead) < most && (c.to == nil || e.key < view(c.to))
	})
}

func (c *cursor) Close() {
	if c.disk != nil {
		_ = c.disk.Close() // Next has reported any error.
		c.disk = nil
	}
}

package state

import (
	"iter"
	"maps"

	"github.com/google/btree"
)

// An entry is the latest value of a key, committed or not.
type entry struct {
	key string
	// value is nil if the key is absent.
	value []byte
	time  int64
	// queued is the entry's place in its timeline's queue, from 1, or 0.
	queued int32
	flags
	// listed means that Pebble's index of times has a row for the entry as it is.
	listed bool
	// inline holds the key, and after it the value, where they fit. A lookup is
	// mostly cache misses, and this spares it two of four.
	inline [38]byte
}

type flags struct {
	// changed means that the open batch has written the entry, and existed that it may have had a value before.
	changed, existed bool
	// dirty means that Pebble lacks this value, and unsaved that it has none under the key.
	dirty, unsaved bool
	// forgotten means that the entry has left the cache.
	forgotten bool
}

// entryOverhead is about what an entry and its places in the cache take, besides key and value.
const entryOverhead = 136

// A cache is the entries that a store has in memory.
type cache struct {
	// suffix is how many bytes of a key are its times. With none, entries holds the cache, and otherwise series does.
	suffix  int
	entries map[string]*entry
	series  map[string]*series
	// whole means that a key missing from the cache is absent, whatever Pebble holds.
	whole bool
	// ordered holds the entries that have values, from the first scan on.
	ordered  *btree.BTreeG[*entry]
	reorders int
	// These spare a Put the lookup that its Get has just made.
	last       *entry
	lastSeries *series
	// size is the memory that the cache takes, and dead the part of it that deletes have left.
	size, dead int64
}

func newCache(suffix int, whole bool) cache {
	return cache{suffix: suffix, whole: whole, entries: map[string]*entry{}, series: map[string]*series{}}
}

func (c *cache) find(key string) *entry {
	switch {
	case c.last != nil && c.last.key == key:
	case c.suffix == 0:
		c.last = c.entries[key]
	default:
		c.last = c.findSlot(key)
	}
	return c.last
}

// covers reports whether a key that the cache lacks is known to be absent.
func (c *cache) covers(key string) bool { return c.whole || (c.suffix > 0 && c.coversSlot(key)) }

func (c *cache) add(key string) *entry {
	e := &entry{}
	if e.key = hold(e.inline[:], key); c.suffix == 0 {
		c.entries[e.key] = e
	} else {
		c.addSlot(e)
	}
	c.last, c.size = e, c.size+entryOverhead+int64(len(key))
	return e
}

// forget removes an entry that has no value.
func (c *cache) forget(e *entry) {
	if c.suffix == 0 {
		delete(c.entries, e.key)
	} else {
		c.forgetSlot(e)
	}
	size := entryOverhead + int64(len(e.key))
	e.forgotten, c.last, c.size, c.dead = true, nil, c.size-size, max(0, c.dead-size)
}

// fill copies value into e, in place where it fits.
func (c *cache) fill(e *entry, value []byte) {
	was := e.value
	switch {
	case value == nil:
		e.value = nil
		c.dead += entryOverhead + int64(len(e.key))
	case was != nil && len(value) == len(was):
		copy(was, value)
		return
	case was != nil && len(value) <= cap(was) && cap(was) <= 2*len(value)+32:
		e.value = was[:len(value)]
		copy(e.value, value)
		return
	case len(e.key)+len(value) <= len(e.inline):
		e.value = e.inline[len(e.key) : len(e.key)+len(value)]
		copy(e.value, value)
	default:
		e.value = append([]byte{}, value...)
	}
	c.size += int64(cap(e.value) - cap(was))
	if c.ordered != nil && value == nil {
		c.ordered.Delete(e)
		c.reorders++
	} else if c.ordered != nil && was == nil {
		c.ordered.ReplaceOrInsert(e)
		c.reorders++
	}
}

// all yields every entry, in no order.
func (c *cache) all() iter.Seq[*entry] {
	if c.suffix == 0 {
		return maps.Values(c.entries)
	}
	return func(yield func(*entry) bool) {
		for _, s := range c.series {
			for _, slot := range s.slots {
				if !yield(slot.entry) {
					return
				}
			}
		}
	}
}

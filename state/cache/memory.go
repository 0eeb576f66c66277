package cache

import (
	"cmp"
	"math"
)

// Size returns the memory that the cache's entries take.
func (c *Cache) Size() int64 { return c.entries.size + c.series.size }

func (c *Cache) hasRoom() bool { return c.Size() < c.config.Limit }

// Memory returns what the cache takes. If it is to stay whole, that is split into what it must keep, and what a spill and [Cache.Shrink] would free.
func (c *Cache) Memory(staysWhole bool) (pinned, evictable int64) {
	if c.timeline != nil {
		evictable = c.timeline.index.staleSize
	}
	if !staysWhole {
		return 0, evictable + c.Size() + c.unused() + c.entries.slab.spare + c.series.slab.spare
	}
	if c.mostlyUnused() {
		evictable += c.unused()
	}
	return c.Size() - c.entries.dead, evictable + c.entries.dead
}

func (c *Cache) unused() int64      { return c.entries.unused() + c.series.unused() }
func (c *Cache) mostlyUnused() bool { return c.unused() > c.Size() }

// Repack frees the room that values have outgrown, if there is much of it. The open batch must be empty.
func (c *Cache) Repack() {
	c.entries.repack()
	c.series.repack()
}

// Evict keeps only keys that have been read more than once, and no more than so many bytes of them. The disk must lack nothing.
func (c *Cache) Evict(keep int64) { c.rebuild(false, keep) }

// Shrink frees the room of deleted entries in a cache that is to stay whole. The disk must lack nothing.
func (c *Cache) Shrink() {
	if c.mostlyUnused() {
		c.rebuild(c.whole, math.MaxInt64)
	}
}

// rebuild copies what stays, which is quicker than removing what goes, and leaves no holes.
func (c *Cache) rebuild(whole bool, keep int64) {
	old := *c
	c.Clear(whole)
	c.gaps = old.gaps
	var room []id
	for i, e := range old.keys.pool.all() {
		members := old.membersOf(room[:0], i)
		room = members
		if (whole || e.is(hot)) && c.Size()+old.sizeOf(members) <= keep {
			c.inherit(&old, e, members)
			continue
		}
		for _, member := range members {
			if len(c.gaps.list) > 0 && old.entries.at(member).hasValue() {
				c.gaps.cut(old.keyOf(member))
			}
		}
	}
}

// membersOf appends the entries under one of the table's keys.
func (c *Cache) membersOf(into []id, i id) []id {
	if c.suffix == 0 {
		return append(into, i)
	}
	s := c.slotsOf(i)
	for n := range s.len() {
		into = append(into, s.row(n).id)
	}
	return into
}

func (c *Cache) sizeOf(ids []id) (size int64) {
	for _, i := range ids {
		size += c.entries.at(i).size()
	}
	return size
}

// inherit copies the entries under one of the old table's keys.
func (c *Cache) inherit(old *Cache, key *entry, members []id) {
	for _, member := range members {
		e := old.entries.at(member)
		c.adopt(old.entries.key(e), old.entries.value(e), e.time)
	}
	if c.suffix > 0 {
		c.series.at(c.seriesFor(old.series.key(key))).time = key.time
	}
	c.keys.pool.at(c.keys.last).flags |= read
}

// Pin loads all of a store into an empty cache. It gives up when check fails.
func (c *Cache) Pin(check func() error) error {
	var refusal error
	err := c.config.Entries.Each(nil, nil, func(key, stored []byte) bool {
		c.Adopt(key, stored)
		refusal = check()
		return refusal == nil
	})
	err = cmp.Or(err, refusal)
	c.whole = err == nil
	return err
}

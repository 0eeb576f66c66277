package cache

// A Journal can undo the present record's writes to a task's stores, and counts the bytes of the open batch.
type Journal struct {
	changes  []change
	oldBytes []byte
	// paged means that an index has been read from disk since the present record's first write.
	paged bool
	// pending is the open batch's changelog bytes, and kept what it was before the present record.
	pending, kept int
}

// A change is how to undo one write. It holds the entry as it was, with its value in oldBytes.
type change struct {
	cache *Cache
	id
	flags
	hadValue bool
	time     int64
	from, to int
}

func (j *Journal) remember(c *Cache, i id) {
	e, from := c.entries.at(i), len(j.oldBytes)
	j.paged = j.paged && len(j.changes) > 0
	j.oldBytes = append(j.oldBytes, c.entries.value(e)...)
	j.changes = append(j.changes, change{c, i, e.flags, e.hasValue(), e.time, from, len(j.oldBytes)})
}

// Keep accepts the writes of the present record.
func (j *Journal) Keep() {
	for n := range j.changes {
		// A busy session leaves a deleted entry at each record, which the next would have to pass.
		if c := &j.changes[n]; c.cache.cancelsOut(c.cache.entries.at(c.id)) {
			c.cache.prune(c.id)
		}
	}
	j.changes, j.oldBytes, j.kept = j.changes[:0], j.oldBytes[:0], j.pending
}

// Undo takes back the writes of the present record.
func (j *Journal) Undo() {
	for n := len(j.changes) - 1; n >= 0; n-- {
		was := j.changes[n]
		var value []byte
		if was.hadValue {
			value = append([]byte{}, j.oldBytes[was.from:was.to]...)
		}
		was.cache.restore(was, value)
	}
	j.changes, j.pending = j.changes[:0], j.kept
	j.Keep()
}

// Pending returns about how many bytes the open batch will add to the changelogs.
func (j *Journal) Pending() int { return j.pending }

// Reset starts the next batch, once the stores have been drained or cleared.
func (j *Journal) Reset() { *j = Journal{changes: j.changes[:0], oldBytes: j.oldBytes[:0]} }

func (c *Cache) restore(was change, value []byte) {
	const written = changed | existed | dirty | unsaved
	c.assign(was.id, value, was.time)
	e := c.entries.at(was.id)
	e.flags = e.flags&^written | was.flags&written
	if !was.is(changed) {
		c.changed = c.changed[:len(c.changed)-1]
	}
	if was.hadValue || was.is(dirty) {
		return
	}
	// The write may have made the entry, which then says nothing of what the disk holds.
	if !e.is(unsaved) {
		c.gaps.cut(c.entries.key(e))
		if c.timeline != nil {
			c.timeline.relist(e)
		}
	}
	c.forget(was.id)
}

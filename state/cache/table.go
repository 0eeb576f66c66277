package cache

import (
	"bytes"
	"hash/maphash"
)

// seed is random, so that no input can be made to collide. No result depends on it.
var seed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

// A cell is one place in a table. It is empty if its id is zero.
type cell struct {
	hash uint32
	id
}

// A table finds a pool's entries by key. It probes linearly, and is at most half full.
type table struct {
	pool  *pool
	cells []cell
	count int
	// last spares a Put the lookup that its Get has just made.
	last id
	// warmed keeps the compiler from dropping the reads of warm.
	warmed uint32
}

func (t *table) mask() uint32 { return uint32(len(t.cells) - 1) }

func (t *table) holds(i id, key []byte) bool { return bytes.Equal(t.pool.key(t.pool.at(i)), key) }

func (t *table) find(key []byte) id {
	if t.count == 0 || (t.last != 0 && t.holds(t.last, key)) {
		return t.last
	}
	hash, mask := hashOf(key), t.mask()
	for at := hash & mask; ; at = (at + 1) & mask {
		if c := t.cells[at]; c.id == 0 || (c.hash == hash && t.holds(c.id, key)) {
			t.last = c.id
			return c.id
		}
	}
}

// use is find for a handler's read. Reads of one key in a row count as one.
func (t *table) use(key []byte) id {
	last := t.last
	i := t.find(key)
	if i != 0 && i != last {
		e := t.pool.at(i)
		e.flags |= read | (e.flags&read)<<1
	}
	return i
}

// add makes an entry for a key that has none.
func (t *table) add(key []byte) id {
	t.count++
	if 2*t.count > len(t.cells) {
		old := t.cells
		t.cells = make([]cell, max(8, 2*len(old)))
		for _, c := range old {
			if c.id != 0 {
				t.put(c)
			}
		}
	}
	t.last = t.pool.add(key)
	t.put(cell{hashOf(key), t.last})
	return t.last
}

func (t *table) put(c cell) {
	mask := t.mask()
	at := c.hash & mask
	for t.cells[at].id != 0 {
		at = (at + 1) & mask
	}
	t.cells[at] = c
}

// remove takes an entry out of the table, and leaves it in the pool.
func (t *table) remove(i id) {
	mask := t.mask()
	hole := hashOf(t.pool.key(t.pool.at(i))) & mask
	for t.cells[hole].id != i {
		hole = (hole + 1) & mask
	}
	// A later cell moves into the hole if its probe passes there.
	for at := (hole + 1) & mask; t.cells[at].id != 0; at = (at + 1) & mask {
		if (at-t.cells[at].hash)&mask >= (at-hole)&mask {
			t.cells[hole], hole = t.cells[at], at
		}
	}
	t.cells[hole], t.count, t.last = cell{}, t.count-1, 0
}

// Run is how many keys are best warmed at a time.
const Run = 32

// smallTable is how many entries stay in the processor's own caches anyway.
const smallTable = 2048

// warm brings the cells and entries of up to a Run of keys into the processor's caches, and appends the ids that probably are theirs.
// A lookup is mostly waiting for memory. The reads of each loop here do not depend on each other, so their waits overlap.
func (t *table) warm(found []id, keys [][]byte) []id {
	if t.count < smallTable {
		return found
	}
	var room [Run]uint32
	hashes, mask := room[:len(keys)], t.mask()
	for i, key := range keys {
		hashes[i] = hashOf(key)
	}
	for _, hash := range hashes {
		t.warmed += t.cells[hash&mask].hash
	}
	for _, hash := range hashes {
		at := hash & mask
		for t.cells[at].id != 0 && t.cells[at].hash != hash {
			at = (at + 1) & mask
		}
		if i := t.cells[at].id; i != 0 {
			found = append(found, i)
		}
	}
	t.warmed += t.pool.warm(found)
	return found
}

// warm reads some entries, and then their blocks.
func (p *pool) warm(ids []id) (sum uint32) {
	for _, i := range ids {
		sum += p.at(i).page
	}
	for _, i := range ids {
		if e := p.at(i); e.length() > inlineBytes {
			bytes := p.bytes(e)
			sum += uint32(bytes[0] + bytes[min(len(bytes), 128)-1])
		}
	}
	return sum
}

package state

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/wadi-streams/wadi/internal/kafka"
)

// An index is a timeline's part in Pebble: a row for each entry there. A write does
// not read the entry that it replaces, so a row may name an entry at a time that
// it no longer has. Such rows are passed over and removed when they are met.
type index struct {
	// stale holds the rows that the next spill deletes.
	stale     map[string]bool
	staleSize int64
	// A timeline is read in two places: at its front, and where windows are closing.
	front, middle stretch
}

// A stretch is rows whose entries are all cached.
type stretch struct {
	// from has no entry if the stretch is empty, and end has none if it is endless.
	from, end row
	// page is how many entries it last grew by. It starts small, since each may be a request to S3.
	page int
}

const (
	maxPageEntries = 256
	maxPageBytes   = 1 << 20
)

func (x *index) stretchFor(from row) *stretch {
	if from.at == math.MinInt64 {
		return &x.front
	}
	return &x.middle
}

// prefix sets the index's rows apart from the store's entries.
func (t *timeline) prefix() kafka.TopicID {
	prefix := t.store.Changelog
	prefix[0] ^= 0xff
	return prefix
}

// encode flips the time's sign, so that bytes sort as numbers do.
func (t *timeline) encode(r row) []byte {
	buf := binary.BigEndian.AppendUint64(make([]byte, 0, 16+len(r.key)), uint64(r.at)^1<<63)
	return append(append(buf, t.tiebreak(r.key)...), r.key...)
}

func (t *timeline) decode(stored string) row {
	e := &entry{}
	e.key = hold(e.inline[:], stored[8+len(t.tiebreak(stored)):])
	return row{int64(binary.BigEndian.Uint64(lend(stored)) ^ 1<<63), e}
}

// unlist has the next spill delete a row, unless by then a cached entry needs it again.
func (t *timeline) unlist(r row) {
	if t.index.stale == nil {
		t.index.stale = map[string]bool{}
	}
	const overhead = 64
	t.index.stale[view(t.encode(r))] = true
	t.index.staleSize += overhead + int64(len(r.key))
	r.listed = false
}

// cover makes a stretch hold a row, and returns the stretch's end and the entries that it cached.
func (t *timeline) cover(s *stretch, from row, until int64) (end row, loaded []*entry, err error) {
	store := t.store
	switch begun := s.from.entry != nil && !t.less(from, s.from); {
	case store.whole:
		return row{}, nil, nil
	case begun && (s.end.entry == nil || t.less(from, s.end) || s.end.at > until):
		return s.end, nil, nil
	case !begun || t.less(s.end, from):
		*s = stretch{from: from, end: from}
	}
	page, full := min(2*s.page+1, maxPageEntries), store.size+maxPageBytes
	store.state.paged = true
	var loadErr error
	err = store.state.disk.each(t.prefix(), t.encode(from), nil, func(stored string, _ []byte) bool {
		r := t.decode(stored)
		if r.at > until || len(loaded) == page || store.size > full {
			end = r
			return false
		}
		loaded, loadErr = t.load(loaded, r)
		return loadErr == nil
	})
	if err = cmp.Or(err, loadErr); err == nil {
		s.end, s.page = end, page
	}
	return end, loaded, err
}

// load caches the entry that a row of the index names, or finds the row stale.
func (t *timeline) load(loaded []*entry, r row) ([]*entry, error) {
	store := t.store
	var value []byte
	var time int64
	if e := store.find(r.key); e != nil {
		value, time = e.value, e.time
	} else {
		stored, err := store.state.disk.get(store.Changelog, lend(r.key))
		if err != nil {
			return loaded, err
		}
		if value, time = store.unpack(stored); value != nil && t.timeOf(r.key, value, time) == r.at {
			return append(loaded, store.adopt(r.key, stored)), nil
		}
	}
	// Stale rows that do not fit in memory are met again after the spill.
	if (value == nil || t.timeOf(r.key, value, time) != r.at) && t.index.staleSize <= store.state.host.limits.cacheBytes() {
		t.unlist(r)
	}
	return loaded, nil
}

// unload takes an entry that a walk has just loaded out of the cache again.
func (t *timeline) unload(e *entry) {
	t.remove(row{t.timeOf(e.key, e.value, e.time), e})
	t.store.fill(e, nil)
	t.store.forget(e)
	t.index.front, t.index.middle, t.exact = stretch{}, stretch{}, false
}

// relist spares whatever row Pebble has for a key whose unread entry was replaced by a write that is now undone.
func (t *timeline) relist(e *entry) {
	if t.store.state.paged {
		t.lose() // A walk may have taken the row for stale, and passed it.
	} else if t.store.suffix > 0 {
		delete(t.index.stale, view(t.encode(row{t.timeOf(e.key, nil, 0), e})))
	}
}

// unsavedRows returns what Pebble's index lacks.
func (t *timeline) unsavedRows() run {
	changes := run{changelog: t.prefix()}
	t.order()
	t.rows.Ascend(func(r row) bool {
		if !r.listed {
			key := view(t.encode(r))
			delete(t.index.stale, key)
			changes.entries = append(changes.entries, &entry{key: key, value: []byte{}})
		}
		return true
	})
	for key := range t.index.stale {
		changes.entries = append(changes.entries, &entry{key: key})
	}
	return changes
}

// saved notes that Pebble has taken the unsaved rows.
func (t *timeline) saved() {
	t.rows.Ascend(func(r row) bool {
		r.listed = true
		return true
	})
	t.index.stale, t.index.staleSize = nil, 0
}

// lose forgets what was concluded from the cache, when entries that Pebble may have are leaving it.
func (t *timeline) lose() { t.index, t.exact = index{}, false }

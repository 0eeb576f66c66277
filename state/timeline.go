package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A row is an entry and the time by which it is ordered.
type row struct {
	at int64
	*entry
}

// beginning comes before every entry of its time.
var beginning = &entry{}

// A timeline orders a store's entries by time. It has no changelog: replay derives it.
type timeline struct {
	store *Store
	// rows and queue hold the cached entries that have values. The others are found through the index.
	rows  *btree.BTreeG[row]
	queue queue
	index index
	// earliest is the first row's time, if exact.
	earliest int64
	exact    bool
	// resume is the last row that a span gave, and how many of its time were before it, itself included.
	resume struct {
		row
		skip int
	}
}

func newTimeline(store *Store) *timeline {
	if store.Layout == topology.Plain || store.Layout == topology.Timestamped || store.state.host.readOnly {
		return nil
	}
	t := &timeline{store: store}
	t.rows = btree.NewG(16, t.less)
	return t
}

func fits(layout topology.Layout, key, value []byte) bool {
	return len(key) >= layout.KeySuffix() && (layout != topology.Deadline || value == nil || len(value) >= 8)
}

func (t *timeline) timeOf(key string, value []byte, time int64) int64 {
	if t.store.suffix > 0 {
		_, time = t.store.split(key)
	} else if t.store.Layout == topology.Deadline {
		time = int64(binary.BigEndian.Uint64(value[len(value)-8:]))
	}
	return time
}

// tiebreak is the last bytes of a key, if they order entries of one time. Sessions that end together go by their starts.
func (t *timeline) tiebreak(key string) string {
	if t.store.Layout == topology.Session && key != "" {
		return key[len(key)-8:]
	}
	return ""
}

func (t *timeline) compare(a, b row) int {
	if a.at != b.at {
		return cmp.Compare(a.at, b.at)
	}
	if a, b := t.tiebreak(a.key), t.tiebreak(b.key); a != b {
		return strings.Compare(a, b)
	}
	return strings.Compare(a.key, b.key)
}

func (t *timeline) less(a, b row) bool { return t.compare(a, b) < 0 }

// move keeps the rows in step with an entry that is about to be given a value.
func (t *timeline) move(e *entry, value []byte, time int64) {
	had, has := e.value != nil, value != nil
	timedKey := t.store.suffix > 0
	if had && has && (timedKey || t.timeOf(e.key, e.value, e.time) == t.timeOf(e.key, value, time)) {
		return
	}
	if had || (timedKey && !has && e.dirty) {
		was := row{t.timeOf(e.key, e.value, e.time), e}
		if e.listed || (timedKey && !e.unsaved) {
			t.unlist(was)
		}
		t.remove(was)
		t.exact = t.exact && was.at != t.earliest
		t.disturb(was)
	}
	if has {
		now := row{t.timeOf(e.key, value, time), e}
		if e.dirty {
			t.queue.add(now)
		} else {
			t.rows.ReplaceOrInsert(now) // A walk may be waiting for it.
		}
		t.earliest = min(t.earliest, now.at)
		t.disturb(now)
	}
}

func (t *timeline) remove(r row) {
	if r.queued > 0 {
		t.queue.remove(r.entry)
	} else if first, _ := t.rows.Min(); first.entry == r.entry {
		t.rows.DeleteMin() // Most entries go in their turn, and need no search.
	} else {
		t.rows.Delete(r)
	}
}

// order moves the queue into the rows.
func (t *timeline) order() {
	slices.SortFunc(t.queue.rows, t.compare)
	for _, r := range t.queue.rows {
		r.queued = 0
		t.rows.ReplaceOrInsert(r)
	}
	clear(t.queue.rows)
	t.queue.rows = t.queue.rows[:0]
}

// disturb notes that a row came or went, unless it only moved between Pebble and the cache.
func (t *timeline) disturb(r row) {
	if r.dirty && r.at == t.resume.at {
		t.resume.skip = 0
	}
}

// walk visits the rows from one on and up to a time, for as long as visit says so.
func (t *timeline) walk(from row, until int64, visit func(row) (more bool)) error {
	covered := t.index.stretchFor(from)
	for more := true; more; {
		if t.queue.reaches(from.at) {
			t.order()
		}
		end, loaded, err := t.cover(covered, from, until)
		if err != nil {
			return err
		}
		if t.queue.reaches(until) && (end.entry == nil || t.queue.reaches(end.at)) {
			end = row{t.queue.earliest, beginning}
		}
		t.rows.AscendGreaterOrEqual(from, func(r row) bool {
			if r.at > until || (end.entry != nil && !t.less(r, end)) {
				return false
			}
			more = visit(r)
			return more
		})
		from, more = end, more && end.entry != nil && end.at <= until
		if more && !t.store.hasRoom() {
			for _, e := range loaded {
				t.unload(e)
			}
			covered.page = len(loaded)
		}
	}
	return nil
}

// Earliest returns the least time by which an entry is ordered, or program.Never.
func (s *Store) Earliest() (int64, error) {
	t := s.timeline
	if t.exact {
		return t.earliest, nil
	}
	earliest := int64(program.Never)
	err := t.walk(row{math.MinInt64, beginning}, program.Never, func(first row) bool {
		earliest = first.at
		return false
	})
	t.earliest, t.exact = earliest, err == nil
	return earliest, err
}

// ByTime returns copies of the entries of a span, in order of time, a session's start, and key.
func (s *Store) ByTime(span program.Span) (entries []program.Entry, err error) {
	t := s.timeline
	if span.From > span.Until || (t.exact && t.earliest > span.Until) {
		return nil, nil
	}
	from, skip := row{span.From, beginning}, span.Skip
	if skip > 0 && t.resume.skip == skip && t.resume.at == span.From {
		from, skip = t.resume.row, 1
	}
	var copies arena
	err = t.walk(from, span.Until, func(r row) bool {
		if skip--; skip >= 0 {
			return true
		}
		if r.at != span.From {
			span.From, span.Skip = r.at, 0
		}
		span.Skip++
		t.resume.row, t.resume.skip = r, span.Skip
		entries = append(entries, program.Entry{Key: copies.join(lend(r.key), nil), Value: copies.join(r.value, nil), Time: r.time, At: r.at})
		return len(entries) < span.Limit
	})
	return entries, err
}

// Expire deletes some of the entries that are ordered before a horizon, the earliest first.
func (s *Store) Expire(horizon, time int64) error {
	var batch [maxPageEntries]*entry
	expired, size := batch[:0], 0
	err := s.timeline.walk(row{math.MinInt64, beginning}, horizon-1, func(r row) bool {
		expired, size = append(expired, r.entry), size+len(r.value)
		return len(expired) < maxPageEntries && size < maxPageBytes
	})
	for _, e := range expired {
		known := true
		if e.forgotten {
			e, known = s.entryFor(e.key)
		}
		s.change(e, known, nil, time)
	}
	return err
}

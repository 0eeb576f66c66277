package state

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A timeline orders a store's entries by time. Its index is a store of its own,
// without a changelog: replay derives it. A write does not read the entry that
// it replaces, so the index may name an entry at a time that it no longer has.
// Such rows are passed over and removed when they are met.
type timeline struct {
	store, index *Store
	// No entry is ordered before earliest, and if exact, one is ordered at it.
	earliest int64
	exact    bool
	// resume spares a span that goes on from the one before it the entries that it skips.
	resume struct {
		from int64
		skip int
		row  []byte
	}
	row []byte
}

func newTimeline(store *Store) *timeline {
	if store.Layout == topology.Plain || store.Layout == topology.Timestamped || store.state.host.readOnly {
		return nil
	}
	spec := Spec{Name: store.Name, Changelog: store.Changelog, InMemory: store.InMemory}
	spec.Changelog[0] ^= 0xff
	return &timeline{store: store, index: &Store{Spec: spec, state: store.state}, earliest: math.MinInt64}
}

// forget drops what was remembered of a timeline, which may be nil.
func (t *timeline) forget() {
	if t != nil {
		t.earliest, t.exact, t.resume.skip = math.MinInt64, false, 0
	}
}

func fits(layout topology.Layout, key, value []byte) bool {
	return len(key) >= layout.KeySuffix() && (layout != topology.Deadline || value == nil || len(value) >= 8)
}

func timeOf(layout topology.Layout, key string, value []byte, time int64) int64 {
	switch layout {
	case topology.Expiring:
		return time
	case topology.Deadline:
		return int64(binary.BigEndian.Uint64(value[len(value)-8:]))
	}
	at := len(key) - layout.KeySuffix()
	return int64(binary.BigEndian.Uint64([]byte(key[at : at+8])))
}

// rowAt flips the sign, so that bytes sort as numbers do.
func rowAt(buf []byte, at int64) []byte { return binary.BigEndian.AppendUint64(buf, uint64(at)^1<<63) }

// tiebreak is how many of a key's last bytes order entries of one time. Sessions that end together go by their starts.
func (t *timeline) tiebreak() int {
	if t.store.Layout == topology.Session {
		return 8
	}
	return 0
}

func (t *timeline) rowOf(buf []byte, at int64, key string) []byte {
	return append(append(rowAt(buf, at), key[len(key)-t.tiebreak():]...), key...)
}

type write func(s *Store, e *entry, known bool, value []byte, time int64)

// move keeps the index in step with an entry that is about to be given a value.
func (t *timeline) move(e *entry, value []byte, time int64, write write) {
	was, now := int64(program.Never), int64(program.Never)
	if e.value != nil {
		was = timeOf(t.store.Layout, e.key, e.value, e.time)
	}
	if value != nil {
		now = timeOf(t.store.Layout, e.key, value, time)
	}
	if e.value != nil && value != nil && was == now {
		return
	}
	if e.value != nil {
		t.set(was, e.key, nil, write)
	}
	if value != nil {
		t.set(now, e.key, []byte{}, write)
	}
	switch {
	case value != nil && now <= t.earliest:
		t.earliest, t.exact = now, true
	case was == t.earliest || (e.value == nil && !e.unsaved):
		t.exact = false
	}
	if was == t.resume.from || now == t.resume.from {
		t.resume.skip = 0
	}
}

func (t *timeline) set(at int64, key string, value []byte, write write) {
	t.row = t.rowOf(t.row[:0], at, key)
	e, known := t.index.entryFor(t.row)
	write(t.index, e, known, value, 0)
}

// Earliest returns the least time by which an entry is ordered, or program.Never.
func (s *Store) Earliest() (int64, error) {
	t := s.timeline
	if !t.exact {
		first, err := s.ByTime(program.Span{From: math.MinInt64, Until: program.Never, Limit: 1})
		if err != nil {
			return program.Never, err
		}
		if t.earliest, t.exact = program.Never, true; len(first) > 0 {
			t.earliest = first[0].At
		}
	}
	return t.earliest, nil
}

// ByTime returns copies of the entries of a span, in order of time, a session's start, and key.
func (s *Store) ByTime(span program.Span) (entries []program.Entry, err error) {
	t := s.timeline
	if max(span.From, t.earliest) > span.Until {
		return nil, nil
	}
	from, skip := rowAt(nil, max(span.From, t.earliest)), span.Skip
	if skip > 0 && t.resume.skip == skip && t.resume.from == span.From {
		from, skip = append(bytes.Clone(t.resume.row), 0), 0
	}
	rows, err := t.index.Scan(from, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for len(entries) < span.Limit {
		row, err := rows.Next()
		if row.Value == nil || err != nil {
			return entries, err
		}
		entry := program.Entry{Key: bytes.Clone(row.Key[8+t.tiebreak():]), At: int64(binary.BigEndian.Uint64(row.Key) ^ 1<<63)}
		if entry.At > span.Until {
			break
		}
		if entry.Value, entry.Time, err = s.Get(entry.Key); err != nil {
			return nil, err
		}
		switch key := string(entry.Key); {
		case entry.Value == nil || timeOf(s.Layout, key, entry.Value, entry.Time) != entry.At:
			t.set(entry.At, key, nil, (*Store).change)
		case skip > 0:
			skip--
		default:
			if entry.At != span.From {
				span.From, span.Skip = entry.At, 0
			}
			span.Skip++
			t.resume.from, t.resume.skip, t.resume.row = span.From, span.Skip, t.rowOf(t.resume.row[:0], entry.At, key)
			entry.Value = bytes.Clone(entry.Value)
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

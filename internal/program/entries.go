package program

import (
	"bytes"
	"math"

	"github.com/wadi-streams/wadi/internal/topology"
)

// These are a call's ways into its stores, in bytes. Each is one step of a speculative run.

// get returns the entry under a key. Its value is nil if there is none, or if its TTL has run out.
func (c *Call) get(store *BoundStore, key []byte) (Entry, error) {
	if c.Speculating() {
		declared, key := store.Declared, bytes.Clone(key)
		return ask(c, func(call *Call) (Entry, error) { return call.get(call.bound(declared), key) }, declared.sameEntry)
	}
	value, time, err := store.Get(key)
	if value == nil || time < c.liveFrom(store.Declared) {
		return Entry{}, err
	}
	return Entry{Value: value, Time: time}, err
}

// liveFrom returns the earliest stamp whose TTL has not run out. Older entries are hidden until a job deletes them.
func (c *Call) liveFrom(store *Store) int64 {
	if store.Layout != topology.Expiring || store.Horizon == nil {
		return math.MinInt64
	}
	return store.Horizon(c)
}

// put deletes the key if value is nil.
func (c *Call) put(store *BoundStore, key, value []byte, time int64) error {
	if c.Speculating() {
		declared, key, value := store.Declared, bytes.Clone(key), bytes.Clone(value)
		return c.Do(func(call *Call) error { return call.bound(declared).Put(key, value, time) })
	}
	return store.Put(key, value, time)
}

// bound finds a store that is known to be declared.
func (c *Call) bound(declared *Store) *BoundStore {
	store, _ := c.Store(declared)
	return store
}

// sameEntry reports whether a reader of the store could tell two entries apart.
func (s *Store) sameEntry(a, b Entry) bool {
	const sequenceBytes = 4
	if s.Layout == topology.Window && a.Key != nil && b.Key != nil {
		// A sequence number only keeps duplicates apart, and in order.
		a.Key, b.Key = a.Key[:len(a.Key)-sequenceBytes], b.Key[:len(b.Key)-sequenceBytes]
	}
	showsTime := s.Layout != topology.Plain && s.Layout != topology.Expiring
	return (a.Value == nil) == (b.Value == nil) && bytes.Equal(a.Value, b.Value) && bytes.Equal(a.Key, b.Key) && (!showsTime || a.Time == b.Time)
}

// Scan returns a cursor over the live entries from one key up to, but without, another. It is valid only in this call.
func (c *Call) Scan(store *BoundStore, from, to []byte) (Cursor, error) {
	if c.Speculating() {
		return c.traceScan(store.Declared, bytes.Clone(from), bytes.Clone(to))
	}
	cursor, err := store.Scan(from, to)
	if err == nil && store.Declared.Layout == topology.Expiring {
		cursor = liveCursor{cursor, c, store.Declared}
	}
	return cursor, err
}

// A liveCursor passes over the entries whose TTL has run out.
type liveCursor struct {
	Cursor
	call  *Call
	store *Store
}

func (l liveCursor) Next() (Entry, error) {
	for {
		entry, err := l.Cursor.Next()
		if entry.Value == nil || err != nil || entry.Time >= l.call.liveFrom(l.store) {
			return entry, err
		}
	}
}

// A tracedCursor makes a step of each move, so a run depends only on the entries that it got as far as.
type tracedCursor struct {
	call  *Call
	store *Store
	// open is the speculative run's cursor, and later the replay's.
	open Cursor
}

func (c *Call) traceScan(store *Store, from, to []byte) (Cursor, error) {
	t := &tracedCursor{call: c, store: store}
	return t, c.Do(func(call *Call) (err error) {
		t.open, err = call.Scan(call.bound(store), from, to)
		if err == nil {
			call.Own(t.open)
		}
		return err
	})
}

func (t *tracedCursor) Next() (Entry, error) {
	return ask(t.call, func(*Call) (Entry, error) { return t.open.Next() }, t.store.sameEntry)
}

func (t *tracedCursor) Close() {
	_ = t.call.Do(func(*Call) error {
		t.open.Close()
		return nil
	})
}

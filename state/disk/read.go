package disk

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/program"
)

func prefixed(buf []byte, changelog kafka.TopicID, key []byte) []byte {
	return append(append(slices.Grow(buf, PrefixSize+len(key)), changelog[:]...), key...)
}

func (d *DB) newLookup() (*pebble.Iterator, error) {
	return d.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
}

// Get returns nil for an absent key. The bytes are valid until the next call.
func (d *DB) Get(changelog kafka.TopicID, key []byte) (_ []byte, err error) {
	if d.lookup == nil {
		if d.lookup, err = d.newLookup(); err != nil {
			return nil, d.failed(err)
		}
	}
	d.key = prefixed(d.key[:0], changelog, key)
	if !d.lookup.SeekPrefixGE(d.key) {
		return nil, d.failed(d.lookup.Error())
	}
	return d.value(d.lookup)
}

// value never returns nil for an empty value.
func (d *DB) value(at *pebble.Iterator) ([]byte, error) {
	value, err := at.ValueAndErr()
	if value == nil {
		value = []byte{}
	}
	return value, d.failed(err)
}

func bounds(changelog kafka.TopicID, from, to []byte) (lower, upper []byte) {
	if to == nil {
		return prefixed(nil, changelog, from), program.PrefixEnd(changelog[:])
	}
	return prefixed(nil, changelog, from), prefixed(nil, changelog, to)
}

// Each visits a range, for as long as visit says so. That must neither keep the bytes nor call Each.
func (d *DB) Each(changelog kafka.TopicID, from, to []byte, visit func(key, stored []byte) (more bool)) (err error) {
	if d.ranges == nil {
		if d.ranges, err = d.db.NewIter(nil); err != nil {
			return d.failed(err)
		}
	}
	lower, upper := bounds(changelog, from, to)
	d.ranges.SetBounds(lower, upper)
	for valid := d.ranges.SeekGE(lower); valid; valid = d.ranges.Next() {
		stored, err := d.value(d.ranges)
		if err != nil || !visit(d.ranges.Key()[PrefixSize:], stored) {
			return err
		}
	}
	return d.failed(d.ranges.Error())
}

// An Iterator moves through a range of one store's keys. Its moves return the key that they reach, or nil at the end.
type Iterator struct {
	db        *DB
	changelog kafka.TopicID
	rows      *pebble.Iterator
}

// Iterate returns an Iterator that has yet to seek.
func (d *DB) Iterate(changelog kafka.TopicID, from, to []byte) (*Iterator, error) {
	lower, upper := bounds(changelog, from, to)
	rows, err := d.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	return &Iterator{d, changelog, rows}, d.failed(err)
}

// Seek moves to a key, or the next after it.
func (it *Iterator) Seek(key []byte) ([]byte, error) {
	it.db.key = prefixed(it.db.key[:0], it.changelog, key)
	return it.reached(it.rows.SeekGE(it.db.key))
}

// Next moves to the next key.
func (it *Iterator) Next() ([]byte, error) { return it.reached(it.rows.Next()) }

func (it *Iterator) reached(valid bool) ([]byte, error) {
	if !valid {
		return nil, it.db.failed(it.rows.Error())
	}
	return it.rows.Key()[PrefixSize:], nil
}

// Value returns what is stored under the present key.
func (it *Iterator) Value() ([]byte, error) { return it.db.value(it.rows) }

// Steps counts the keys that have been passed, deleted ones included.
func (it *Iterator) Steps() int { return it.rows.Stats().ForwardStepCount[pebble.InternalIterCall] }

// Close frees the Iterator. Its moves have reported any error.
func (it *Iterator) Close() { _ = it.rows.Close() }

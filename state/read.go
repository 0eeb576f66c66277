package state

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/program"
)

func prefixed(buf []byte, changelog kafka.TopicID, key []byte) []byte {
	return append(append(slices.Grow(buf, prefixSize+len(key)), changelog[:]...), key...)
}

func (d *disk) newLookup() (*pebble.Iterator, error) {
	return d.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
}

func (d *disk) get(changelog kafka.TopicID, key []byte) (_ []byte, err error) {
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
func (d *disk) value(at *pebble.Iterator) ([]byte, error) {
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

func (d *disk) scan(changelog kafka.TopicID, from, to []byte) (*pebble.Iterator, error) {
	lower, upper := bounds(changelog, from, to)
	rows, err := d.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	return rows, d.failed(err)
}

// each visits a range, for as long as visit says so. That must neither keep the bytes nor call each.
func (d *disk) each(changelog kafka.TopicID, from, to []byte, visit func(key string, stored []byte) (more bool)) (err error) {
	if d.ranges == nil {
		if d.ranges, err = d.db.NewIter(nil); err != nil {
			return d.failed(err)
		}
	}
	lower, upper := bounds(changelog, from, to)
	d.ranges.SetBounds(lower, upper)
	for valid := d.ranges.SeekGE(lower); valid; valid = d.ranges.Next() {
		stored, err := d.value(d.ranges)
		if err != nil || !visit(view(d.ranges.Key()[prefixSize:]), stored) {
			return err
		}
	}
	return d.failed(d.ranges.Error())
}

package workload

import (
	"fmt"
	"hash/maphash"
	"math"
)

// A Digest sums up an output, key by key. Its rule says what two right outputs must have in common.
type Digest struct {
	rule Rule
	// Keys are kept as hashes, as there are millions.
	keys    map[uint64]summary
	excused map[uint64]bool
}

type summary struct {
	hash uint64
	rank int64
}

// broken is the summary of a key whose values have broken the rule.
var broken = summary{rank: math.MaxInt64}

// A Rule adds a key's next value to its summary.
type Rule func(before summary, value []byte) summary

var seed = maphash.MakeSeed()

func hash(data []byte) uint64 { return maphash.Bytes(seed, data) }

// InOrder asks for the same values in the same order.
var InOrder Rule = func(before summary, value []byte) summary {
	return summary{hash: maphash.Comparable(seed, [2]uint64{before.hash, hash(value)})}
}

// repeating is for keys that have one value, and asks for it at least once.
func repeating(before summary, value []byte) summary {
	if next := (summary{hash: hash(value)}); before == (summary{}) || before == next {
		return next
	}
	return broken
}

// rising is for running results, of which a cache may drop any but the last.
// It asks for the same last value, and for each to rank above the one before.
func rising(rank func(value []byte) int64) Rule {
	return func(before summary, value []byte) summary {
		if next := (summary{hash(value), rank(value)}); next.rank > before.rank {
			return next
		}
		return broken
	}
}

// NewDigest returns the digest of no output.
func NewDigest(rule Rule) *Digest {
	return &Digest{rule: rule, keys: map[uint64]summary{}, excused: map[uint64]bool{}}
}

// Blank returns an empty digest with the same rule.
func (d *Digest) Blank() *Digest {
	return &Digest{rule: d.rule, keys: make(map[uint64]summary, len(d.keys))}
}

// Len returns the number of keys.
func (d *Digest) Len() int { return len(d.keys) }

// Add takes the output's next record.
func (d *Digest) Add(key, value []byte) {
	k := hash(key)
	d.keys[k] = d.rule(d.keys[k], value)
}

// Check returns an error unless got is a digest of the output that d calls for.
func (d *Digest) Check(got *Digest) error {
	var missing, wrong, extra int
	for key, want := range d.keys {
		switch theirs, found := got.keys[key]; {
		case d.excused[key]:
		case !found:
			missing++
		case theirs != want || theirs == broken:
			wrong++
		}
	}
	for key := range got.keys {
		if _, found := d.keys[key]; !found && !d.excused[key] {
			extra++
		}
	}
	if missing+wrong+extra > 0 {
		return fmt.Errorf("the output is wrong: of %d keys, %d are missing and %d differ, and there are %d more", len(d.keys), missing, wrong, extra)
	}
	return nil
}

package workload

import (
	"iter"
	"slices"
)

// The engines may break a tie in time between two topics differently, so these inputs have none that matters.

// TableJoin enriches each record from a table with a row for every key. The rows come first, and
// count as input. A hundredth of them change, evenly through the run.
var TableJoin = Workload{Name: "table-join", Joins: true, input: rowsAndRecords, rule: InOrder, model: func(input iter.Seq[Record], want *Digest) {
	rows := map[[KeyBytes]byte][]byte{}
	for r := range input {
		if key := [KeyBytes]byte(r.Key); r.Other {
			rows[key] = r.Value
		} else {
			want.Add(r.Key, halves(r.Value, rows[key]))
		}
	}
}}

func rowsAndRecords(n int) iter.Seq[Record] {
	const changes = Keys / 100
	every := max(2, (n-Keys)/changes)
	// A change has its millisecond to itself, and so time runs a little faster.
	return each(func(d dice, i int) (r Record) {
		after := i - Keys
		switch {
		case after < 0:
			r = d.record(i, epoch-1)
		case after%every == every-1:
			r = d.record(after/every*100%Keys, timeOf(after)+int64(after/every*2+1))
		default:
			return d.record(d.IntN(Keys), timeOf(after)+int64(after/every*2))
		}
		r.Other = true
		return r
	})(n)
}

// StreamJoin pairs the records of two streams that have one key and lie within 10 s of each
// other. The streams take turns by the millisecond, and there is a pair for every two records.
var StreamJoin = Workload{
	Name: "stream-join", Joins: true, rule: InOrder,
	input: each(func(d dice, i int) Record {
		r := d.record(d.IntN(Keys), timeOf(i))
		r.Other = r.Time%2 == 1
		return r
	}),
	model: func(input iter.Seq[Record], want *Digest) {
		recent := map[[KeyBytes]byte][]Record{}
		for r := range input {
			key := [KeyBytes]byte(r.Key)
			near := slices.DeleteFunc(recent[key], func(earlier Record) bool { return earlier.Time < r.Time-10*second })
			for _, earlier := range near {
				if r.Other && !earlier.Other {
					want.Add(r.Key, halves(earlier.Value, r.Value))
				} else if earlier.Other && !r.Other {
					want.Add(r.Key, halves(r.Value, earlier.Value))
				}
			}
			recent[key] = append(near, r)
		}
	},
}

// halves is the result of both joins: the first half of each side's value.
func halves(left, right []byte) []byte {
	return slices.Concat(left[:ValueBytes/2], right[:ValueBytes/2])
}

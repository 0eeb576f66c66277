package workload

import (
	"encoding/binary"
	"fmt"
	"iter"
)

// Sum adds each value's first 8 bytes, a big-endian integer, to its key's total, and emits the
// total in the same form. Totals wrap around.
var Sum = Workload{Name: "sum", input: uniform(Keys), model: totals, rule: InOrder}

// Wide is like [Sum], for a processor that stores whole values, and more of them than its caches hold.
var Wide = Workload{Name: "wide", input: uniform(WideKeys), model: totals, rule: InOrder}

func totals(input iter.Seq[Record], want *Digest) {
	totals := map[[KeyBytes]byte]uint64{}
	for r := range input {
		key := [KeyBytes]byte(r.Key)
		totals[key] += binary.BigEndian.Uint64(r.Value)
		want.Add(r.Key, binary.BigEndian.AppendUint64(nil, totals[key]))
	}
}

// Window counts each key's records in tumbling windows of 60 s, with 5 s of grace. It emits
// a window's start and count, as two 8-byte integers, once that has closed.
var Window = Workload{Name: "window", input: uniform(Keys), rule: InOrder, model: func(input iter.Seq[Record], want *Digest) {
	count := func(n int64, _ Record) int64 { return n + 1 }
	inWindows(input, hopping{size: 60 * second, advance: 60 * second, grace: 5 * second}, count, func(key string, start, n int64) {
		want.Add([]byte(key), integers(start, n))
	})
}}

// Rekey moves each record, value and all, to the one of 1,000 groups that its first 4 bytes pick,
// and emits the groups' running counts. A cache may drop any count but a group's last.
var Rekey = Workload{Name: "rekey", input: uniform(Keys), rule: rising(integer), model: func(input iter.Seq[Record], want *Digest) {
	var counts [1000]int64
	for r := range input {
		counts[binary.BigEndian.Uint32(r.Value)%1000]++
	}
	for group, n := range counts {
		if n > 0 {
			want.Add(fmt.Append(nil, "group-", group), integers(n))
		}
	}
}}

func integers(all ...int64) (value []byte) {
	for _, n := range all {
		value = binary.BigEndian.AppendUint64(value, uint64(n))
	}
	return value
}

// integer returns 0 for a value that is not one.
func integer(value []byte) int64 {
	if len(value) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value))
}

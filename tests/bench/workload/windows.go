package workload

import "iter"

type hopping struct{ size, advance, grace int64 }

// inWindows aggregates by key and window. A window's results are given to closed, oldest window
// first, when a record of their partition is past its end and its grace. No record is late.
func inWindows[A any](input iter.Seq[Record], w hopping, add func(A, Record) A, closed func(key string, start int64, result A)) {
	type window struct {
		start int64
		keys  map[string]*A
	}
	var partitions [Partitions][]window
	for r := range input {
		open := partitions[r.Partition]
		for ; len(open) > 0 && open[0].start+w.size+w.grace <= r.Time; open = open[1:] {
			for key, result := range open[0].keys {
				closed(key, open[0].start, *result)
			}
		}
		for start := (r.Time-w.size)/w.advance*w.advance + w.advance; start <= r.Time; start += w.advance {
			if len(open) == 0 || open[len(open)-1].start < start {
				open = append(open, window{start, map[string]*A{}})
			}
		}
		for _, one := range open {
			if r.Time >= one.start+w.size {
				continue
			}
			result := one.keys[string(r.Key)]
			if result == nil {
				result = new(A)
				one.keys[string(r.Key)] = result
			}
			*result = add(*result, r)
		}
		partitions[r.Partition] = open
	}
}

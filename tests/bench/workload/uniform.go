package workload

import (
	"iter"
	"math/rand/v2"
)

// The shape of most cases' records.
const (
	KeyBytes   = 13
	ValueBytes = 100
	Keys       = 100_000
	WideKeys   = 3_000_000
)

// Key returns the i-th key.
func Key(i int) []byte { return appendKey(make([]byte, 0, KeyBytes), i) }

func appendKey(to []byte, i int) []byte {
	to = append(to, "key-000000000"...)
	for digit := len(to) - 1; i > 0; digit, i = digit-1, i/10 {
		to[digit] = byte('0' + i%10)
	}
	return to
}

// dice draws the same numbers in every run.
type dice struct {
	*rand.Rand
	source *rand.ChaCha8
}

func newDice() dice {
	source := rand.NewChaCha8([32]byte{})
	return dice{rand.New(source), source}
}

// record has an incompressible value.
func (d dice) record(key int, time int64) Record {
	both := make([]byte, KeyBytes+ValueBytes)
	_, _ = d.source.Read(both[KeyBytes:]) // never fails
	return Record{Key: appendKey(both[:0:KeyBytes], key), Value: both[KeyBytes:], Time: time}
}

// each is an input whose i-th record is made by next.
func each(next func(d dice, i int) Record) func(int) iter.Seq[Record] {
	return func(int) iter.Seq[Record] {
		return func(yield func(Record) bool) {
			for d, i := newDice(), 0; yield(next(d, i)); {
				i++
			}
		}
	}
}

// uniform draws its keys evenly from so many.
func uniform(keys int) func(int) iter.Seq[Record] {
	return each(func(d dice, i int) Record { return d.record(d.IntN(keys), timeOf(i)) })
}

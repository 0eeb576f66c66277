package main

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

// book makes up live input, and keeps the totals that a correct processor has after it.
type book struct {
	totals []uint64
	source *rand.ChaCha8
	random *rand.Rand
}

func newBook(keys int) *book {
	source := rand.NewChaCha8([32]byte{})
	return &book{totals: make([]uint64, keys), source: source, random: rand.New(source)}
}

func (b *book) anyKey() int { return b.random.IntN(len(b.totals)) }

func (b *book) noise() []byte {
	value := make([]byte, workload.ValueBytes)
	_, _ = b.source.Read(value) // never fails
	return value
}

// next returns a key's next input, and the output that it calls for.
func (b *book) next(key int) (input, output []byte) {
	input = b.noise()
	b.totals[key] += binary.BigEndian.Uint64(input)
	return input, binary.BigEndian.AppendUint64(nil, b.totals[key])
}

// row gives a key a new total, and returns what the wide handler would have stored.
func (b *book) row(key int) []byte {
	row := b.noise()
	b.totals[key] = binary.BigEndian.Uint64(row)
	return row
}

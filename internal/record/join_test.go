package record

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func texts(t *testing.T, batches []Batch) (all []string) {
	for _, batch := range batches {
		data := NewReader(slices.Clone(batch.Seal(Producer{ID: 7}, nil)), nil, 0)
		for rec, offset := new(Record), int64(0); data.Next(rec); offset++ {
			all = append(all, fmt.Sprintf("%d %d %v %v %t %v %d", rec.Offset-offset, rec.Time, rec.Key, rec.Value, rec.Value == nil, rec.Headers, data.Writer()))
		}
		if err := data.Err(); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestJoinKeepsRecordsAndTheLimit(t *testing.T) {
	const limit = 1000
	before, after := 0, 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var batches []Batch
		for range 1 + random.IntN(20) {
			var w Writer
			for range 1 + random.IntN(6) {
				rec := Record{Key: make([]byte, random.IntN(5)), Time: random.Int64N(1 << random.IntN(50))}
				if random.IntN(4) > 0 {
					rec.Value, rec.Headers = make([]byte, random.IntN(1<<random.IntN(10))), []Header{{Key: "h", Value: []byte{byte(seed)}}}
				}
				w.Append(&rec, limit)
			}
			batches = append(batches, w.Batches()...)
		}
		joined := Join(batches, limit)
		if !slices.Equal(texts(t, joined), texts(t, batches)) || slices.ContainsFunc(joined, func(b Batch) bool { return b.Size() > limit }) {
			t.Fatalf("seed %d: the records have changed, or a batch is too large", seed)
		}
		before, after = before+len(batches), after+len(joined)
	}
	if after > before*2/3 {
		t.Fatalf("%d batches became %d", before, after)
	}
}

func TestAReaderTakesOffTheWritersHeader(t *testing.T) {
	var w Writer
	w.Append(&Record{Headers: []Header{{Key: "h"}, {Key: WriterHeader, Value: []byte{6}}}}, 1000)
	w.Append(&Record{}, 1000)
	if got, want := texts(t, w.Batches()), []string{"0 0 [] [] true [{h []}] 3", "0 0 [] [] true [] 7"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

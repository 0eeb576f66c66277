package cache

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// An Arena makes many small copies with few allocations.
type Arena struct{ buf []byte }

// Join returns a copy of a followed by b, which is never nil.
func (r *Arena) Join(a, b []byte) []byte {
	n := len(a) + len(b)
	if r.buf == nil || cap(r.buf)-len(r.buf) < n {
		r.buf = make([]byte, 0, max(n, min(2*cap(r.buf), 64<<10), 64))
	}
	r.buf = append(append(r.buf, a...), b...)
	return slices.Clip(r.buf[len(r.buf)-n:])
}

// rankOf returns a number that orders keys as their first eight bytes do.
func rankOf(key []byte) int64 {
	var head [8]byte
	copy(head[:], key)
	return int64(binary.BigEndian.Uint64(head[:]) ^ 1<<63)
}

// SortByKey compares the first eight bytes in which the keys differ as numbers,
// since fetching each key from memory is most of what a plain sort costs.
func SortByKey[T any](items []T, keyOf func(T) []byte) {
	if len(items) < 2 {
		return
	}
	shared := keyOf(items[0])
	for _, item := range items {
		for key := keyOf(item); !bytes.HasPrefix(key, shared); {
			shared = shared[:min(len(shared)-1, len(key))]
		}
	}
	type ranked struct {
		rank int64
		item T
	}
	order := make([]ranked, len(items))
	for i, item := range items {
		order[i] = ranked{rankOf(keyOf(item)[len(shared):]), item}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return bytes.Compare(keyOf(a.item), keyOf(b.item))
	})
	for i := range order {
		items[i] = order[i].item
	}
}

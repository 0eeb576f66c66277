package state

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"
)

// view lends bytes to a lookup, which must not keep them.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// lend is the reverse, for a reader that will not change the bytes. An empty key is not nil.
func lend(key string) []byte {
	if key == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(key), len(key))
}

// hold copies a key, into room if it fits there. Those bytes must never change.
func hold(room []byte, key string) string {
	if len(key) > len(room) {
		return strings.Clone(key)
	}
	return view(room[:copy(room, key)])
}

// An arena makes many small copies with few allocations.
type arena struct{ buf []byte }

// join returns a copy of a followed by b, which is never nil.
func (r *arena) join(a, b []byte) []byte {
	n := len(a) + len(b)
	if r.buf == nil || cap(r.buf)-len(r.buf) < n {
		r.buf = make([]byte, 0, max(n, min(2*cap(r.buf), 64<<10), 64))
	}
	r.buf = append(append(r.buf, a...), b...)
	return slices.Clip(r.buf[len(r.buf)-n:])
}

// sortByKey compares the first eight bytes in which the keys differ as numbers,
// since following a pointer to each key is most of what a plain sort costs.
func sortByKey[T any](items []T, keyOf func(T) string) {
	if len(items) < 2 {
		return
	}
	shared := keyOf(items[0])
	for _, item := range items {
		for key := keyOf(item); !strings.HasPrefix(key, shared); {
			shared = shared[:min(len(shared)-1, len(key))]
		}
	}
	type ranked struct {
		rank uint64
		item T
	}
	order := make([]ranked, len(items))
	for i, item := range items {
		var head [8]byte
		copy(head[:], keyOf(item)[len(shared):])
		order[i] = ranked{binary.BigEndian.Uint64(head[:]), item}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return strings.Compare(keyOf(a.item), keyOf(b.item))
	})
	for i := range order {
		items[i] = order[i].item
	}
}

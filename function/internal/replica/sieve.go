package replica

import (
	"bytes"
	"sync"

	"github.com/google/btree"

	"github.com/wadi-streams/wadi/internal/lookup"
)

const (
	// pageBytes, a third more in base64, leaves room in Lambda's response of 6 MB for a cursor.
	pageBytes = 3 << 20
	// entryBytes is the most that an entry's numbers and lengths take.
	entryBytes = 80
)

func sizeOf(e *lookup.Entry) int {
	return entryBytes + len(e.Stored) + len(e.Key) + len(e.Value) + len(e.Problem)
}

// A sieve keeps the first entries of all that the partitions offer, in any order, as many as a page holds.
// So no two replicas need be open at once, as they would for a merge.
type sieve struct {
	limit int

	mu      sync.Mutex
	entries *btree.BTreeG[*lookup.Entry]
	bytes   int
	// next is the first position that has been turned away.
	next *lookup.Position
}

func newSieve(limit int) *sieve {
	return &sieve{limit: limit, entries: btree.NewG(32, func(a, b *lookup.Entry) bool { return a.Compare(b.Position) < 0 })}
}

// offer copies an entry whose key is the start of its stored key, and reports whether a later one could still be kept.
func (s *sieve) offer(e lookup.Entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beyond(e.Position) {
		return false
	}
	kept := e
	kept.Stored, kept.Value = bytes.Clone(e.Stored), bytes.Clone(e.Value)
	kept.Key = kept.Stored[:len(e.Key)]
	if old, replaced := s.entries.ReplaceOrInsert(&kept); replaced {
		s.bytes -= sizeOf(old)
	}
	for s.bytes += sizeOf(&kept); s.entries.Len() > s.limit || (s.bytes > pageBytes && s.entries.Len() > 1); {
		last, _ := s.entries.DeleteMax()
		s.bytes, s.next = s.bytes-sizeOf(last), &last.Position
	}
	return !s.beyond(kept.Position)
}

func (s *sieve) beyond(at lookup.Position) bool { return s.next != nil && at.Compare(*s.next) >= 0 }

// cut ends the page at a position, because a partition was read no further.
func (s *sieve) cut(at lookup.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beyond(at) {
		return
	}
	s.next = &at
	for last, found := s.entries.Max(); found && s.beyond(last.Position); last, found = s.entries.Max() {
		s.entries.DeleteMax()
		s.bytes -= sizeOf(last)
	}
}

func (s *sieve) empty() bool { return s.entries.Len() == 0 }

func (s *sieve) pour(page *lookup.Page) {
	page.Entries, page.Next = make([]lookup.Entry, 0, s.entries.Len()), s.next
	s.entries.Ascend(func(e *lookup.Entry) bool {
		page.Entries = append(page.Entries, *e)
		return true
	})
}

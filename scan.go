package wadi

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/wadi-streams/wadi/internal/program"
)

// An Entry is a key and its value in a [Store].
type Entry[K, V any] struct {
	Key   K
	Value V
}

// All yields the task's entries in the order of their encoded keys. An error
// is the last thing yielded. The loop may change the store, and sees its own
// changes to keys that it has not reached.
func (s *Store[K, V]) All(ctx context.Context) iter.Seq2[Entry[K, V], error] {
	return s.scan(ctx, func(*program.Call) (from, to []byte, err error) { return nil, nil, nil })
}

// Range is like [Store.All] for the keys from first up to, but without, end.
// It is an error if first's bytes sort after end's.
func (s *Store[K, V]) Range(ctx context.Context, first, end K) iter.Seq2[Entry[K, V], error] {
	return s.scan(ctx, func(call *program.Call) (from, to []byte, err error) {
		if from, err = s.shelf.Key(call, first); err != nil {
			return nil, nil, err
		}
		if to, err = s.shelf.Key(call, end); err != nil {
			return nil, nil, err
		}
		if bytes.Compare(from, to) > 0 {
			err = fmt.Errorf("range over store %q starts after its end: keys sort by their encoded bytes, where negative numbers follow positive ones", s.Name())
		}
		return from, to, err
	})
}

// Prefix is like [Store.All] for the keys whose encoding starts with that of
// prefix. It suits string and byte keys.
func (s *Store[K, V]) Prefix(ctx context.Context, prefix K) iter.Seq2[Entry[K, V], error] {
	return s.scan(ctx, func(call *program.Call) (from, to []byte, err error) {
		from, err = s.shelf.Key(call, prefix)
		return from, program.PrefixEnd(from), err
	})
}

type bounds func(*program.Call) (from, to []byte, err error)

func (s *Store[K, V]) scan(ctx context.Context, within bounds) iter.Seq2[Entry[K, V], error] {
	return func(yield func(Entry[K, V], error) bool) {
		walk := scanner[K, V]{store: s, within: within}
		defer walk.close(ctx)
		for {
			entry, found, err := walk.next(ctx)
			if (!found && err == nil) || !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// A scanner holds its task only during each step, so the loop's body can use it too.
type scanner[K, V any] struct {
	store  *Store[K, V]
	within bounds
	cursor program.Cursor
}

func (s *scanner[K, V]) next(ctx context.Context) (entry Entry[K, V], found bool, err error) {
	call, err := program.Enter(ctx)
	if err != nil {
		return entry, false, err
	}
	defer call.Leave(&err)
	if s.cursor == nil {
		if err := s.open(call); err != nil {
			return entry, false, err
		}
	}
	raw, err := s.cursor.Next()
	if raw.Value == nil || err != nil {
		return entry, false, err
	}
	entry.Key, err = s.store.shelf.DecodeKey(call, raw.Key)
	if err == nil {
		entry.Value, err = s.store.shelf.DecodeValue(call, raw.Value)
	}
	return entry, err == nil, err
}

func (s *scanner[K, V]) open(call *program.Call) error {
	store, err := call.Store(s.store.shelf.Store)
	if err != nil {
		return err
	}
	from, to, err := s.within(call)
	if err != nil {
		return err
	}
	cursor, err := call.Scan(store, from, to)
	if err != nil {
		return err
	}
	s.cursor = cursor
	call.Own(cursor)
	return nil
}

func (s *scanner[K, V]) close(ctx context.Context) {
	if call, err := program.Enter(ctx); err == nil {
		defer call.Leave(&err)
		if s.cursor != nil {
			s.cursor.Close()
		}
	}
}

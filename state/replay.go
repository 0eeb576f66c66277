package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
)

func (s *State) replay(ctx context.Context, logs Changelogs, target Target, done *Hydration) error {
	if err := s.Tend(); err != nil {
		return err
	}
	for _, store := range s.Stores {
		if err := s.pin(store); err != nil {
			return err
		}
	}
	for i := range s.Stores {
		if err := s.replayStore(ctx, logs, i, target, done); err != nil {
			return err
		}
	}
	for _, store := range s.Stores {
		if store.CaughtUp == nil {
			continue
		}
		if err := store.CaughtUp(); err != nil {
			return err
		}
	}
	return nil
}

func (s *State) replayStore(ctx context.Context, logs Changelogs, i int, target Target, done *Hydration) error {
	store, end := s.Stores[i], target.Ends[i]
	if store.at.Offset == notBegun {
		began := time.Now()
		start, err := logs.Start(ctx, i)
		if err == nil && store.Global {
			err = store.empty()
		}
		if err != nil {
			return err
		}
		store.at.From, store.at.Offset, store.at.Fresh = start, start, began
	}
	proof, proven := target.Proof.Of(store.Changelog)
	switch {
	case proven && store.at.From > proof.Start:
		return &LostHead{i, kafka.Span{Start: proof.Start, End: store.at.From}}
	case store.at.Offset > end && target.Final && !store.Global:
		return fmt.Errorf("%w: store %q is at offset %d, past the end, %d", errUnfit, store.Name, store.at.Offset, end)
	}
	err := logs.Read(ctx, i, store.at.Offset, end, func(data *record.Reader) error {
		return s.absorb(ctx, store, data, done, func() (time.Duration, error) { return logs.Tombstones(ctx, i) })
	})
	switch {
	case !errors.Is(err, kafka.ErrOutOfRange):
	case proven && store.at.Offset >= proof.End:
		store.at.Offset, err = end, nil // It has every record that was committed. Only markers were deleted.
	default:
		err = fmt.Errorf("%w: %w", errUnfit, err)
	}
	if err == nil && target.AsOf.After(store.at.Fresh) {
		store.at.Fresh = target.AsOf
	}
	return err
}

// A LostHead means that a changelog has lost its first records, and that no base has what they held.
type LostHead struct {
	Store int
	Lost  kafka.Span
}

func (e *LostHead) Error() string {
	return fmt.Sprintf("%v: offsets %d to %d were deleted before it was built", errUnfit, e.Lost.Start, e.Lost.End-1)
}

func (e *LostHead) Unwrap() error { return errUnfit }

// empty deletes what a snapshot holds of the store in another form.
func (s *Store) empty() error {
	keys, err := s.SomeKeys(math.MaxInt)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = s.Apply(&record.Record{Key: keys[i]})
	}
	return err
}

// absorb applies one fetch. Gaps are where compaction has been, and it may
// have taken a tombstone that the base still needs.
func (s *State) absorb(ctx context.Context, store *Store, data *record.Reader, done *Hydration, tombstones func() (time.Duration, error)) error {
	var err error
	for rec := new(record.Record); err == nil && data.Next(rec); {
		switch {
		case rec.Key == nil:
			continue
		case store.Follow != nil:
			err = store.Follow(ctx, rec)
		default:
			err = store.Apply(rec)
		}
		s.tail += int64(changelogOverhead + len(rec.Key) + len(rec.Value))
		done.Replayed++
	}
	if err = errors.Join(err, data.Err()); err == nil && data.SawGap() {
		var kept time.Duration
		// A tenth is left for the difference between our clock and the broker's.
		age := time.Now().Round(0).Sub(store.at.Fresh)
		if kept, err = tombstones(); err == nil && age > kept/10*9 {
			err = fault.Haltf("%w: store %q is %v old, and compaction keeps its deletes for %v: raise delete.retention.ms on its changelog above the time that a rebuild takes",
				errUnfit, store.Name, age.Round(time.Millisecond), kept)
		}
	}
	if err != nil {
		s.dropCache() // It holds records beyond its position.
		return err
	}
	store.at.Offset = data.Position()
	return s.Tend()
}

// pin loads an in-memory store from Pebble.
func (s *State) pin(store *Store) error {
	if !store.InMemory || store.whole {
		return nil
	}
	var tooLarge error
	err := s.disk.each(store.Changelog, nil, nil, func(key string, stored []byte) bool {
		store.adopt(key, stored)
		s.account()
		tooLarge = s.host.checkPinned()
		return tooLarge == nil
	})
	if err = cmp.Or(err, tooLarge); err != nil {
		s.dropCache()
		return err
	}
	store.whole = true
	return nil
}

package state

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
)

// openWithTable opens a store of the task's own, and a global table of two partitions.
func openWithTable(t *testing.T, host *Host, topic byte) *State {
	s := openState(t, host, ownSpec,
		Spec{Name: "table", Changelog: kafka.TopicID{topic}, Global: true, Form: "1"},
		Spec{Name: "table", Changelog: kafka.TopicID{topic, 15: 1}, Global: true, Form: "1"})
	s.Stores[2].Follow = func(_ context.Context, rec *record.Record) error { return s.Stores[1].Apply(rec) }
	return s
}

func filledLogs(t *testing.T) packedLogs {
	logs := packedLogs{{}, {}, {}}
	logs[0].add(t, 0, 100, "own")
	logs[1].add(t, 0, 100, "first")
	logs[2].add(t, 100, 200, "second")
	return logs
}

func TestOnlyAGlobalTableThatDoesNotFitIsRebuilt(t *testing.T) {
	t.Parallel()
	// Each leaves the table's second partition with one row, under a new key.
	changes := map[string]*packedLog{"compacted": {end: 101}, "head deleted": {start: 101, end: 101}, "truncated": {}, "re-created": {}}
	for name, change := range changes {
		for _, base := range []string{Warm, Snapshot} {
			if name == "re-created" && base == Warm {
				continue // The task is then another.
			}
			t.Run(name+" "+base, func(t *testing.T) {
				t.Parallel()
				host, logs := smallHost(t, startS3(t).bucket), filledLogs(t)
				s := openWithTable(t, host, 2)
				logs.hydrate(t, s)
				s.Stores[2].at.Fresh = time.Now().Add(-2 * time.Hour)
				saveSnapshot(t, s)

				topic := byte(2)
				if name == "re-created" {
					topic++
				}
				if base == Snapshot {
					s = openWithTable(t, host, topic)
				}
				logs[2] = &packedLog{start: change.start, end: change.end}
				logs[2].add(t, 200, 201, "new")
				for range 2 {
					if done := logs.hydrate(t, s); done.Base != base || !slices.Equal(logs[0].reads, []int64{0}) {
						t.Fatalf("the base was %s, and the task's own changelog was read from %v", done.Base, logs[0].reads)
					}
					expectValue(t, s.Stores[0], 5, "own")
					expectValue(t, s.Stores[1], 5, "first")
					expectValue(t, s.Stores[1], 105, "")
					expectValue(t, s.Stores[1], 200, "new")
					if old, err := s.disk.Get(kafka.TopicID{2}, keyNumber(105)); old != nil || err != nil {
						t.Fatalf("the old row is still on disk: %v", err)
					}
					// The next snapshot has the new table, though it may be at lower offsets.
					saveSnapshot(t, s)
					s, base = openWithTable(t, host, topic), Snapshot
				}
				if reads := logs[1].reads; len(reads) != 2 {
					t.Errorf("the table's first partition was read from %v, want twice", reads)
				}
			})
		}
	}
}

func TestAGlobalTableIsNotRebuiltToAStaleEnd(t *testing.T) {
	t.Parallel()
	s, logs := openWithTable(t, smallHost(t, nil), 2), filledLogs(t)
	logs.hydrate(t, s)
	logs[2] = &packedLog{start: 101, end: 101}
	logs[2].add(t, 200, 201, "new")
	target := logs.target()
	target.Ends[1] = 0
	must(t, s.Hydrate(t.Context(), logs, target, &Hydration{}))
	expectValue(t, s.Stores[1], 5, "first")
}

type hastyCompaction struct{ packedLogs }

func (hastyCompaction) Tombstones(context.Context, int) (time.Duration, error) { return 0, nil }

func TestAGlobalTableThatCannotBeRebuiltInTimeHaltsAndKeepsTheOtherStores(t *testing.T) {
	t.Parallel()
	s, logs := openWithTable(t, smallHost(t, nil), 2), filledLogs(t)
	logs[2].end++
	logs[2].add(t, 200, 201, "new")
	err := s.Hydrate(t.Context(), hastyCompaction{logs}, logs.target(), &Hydration{})
	if fault.Of(err) != fault.Halt || !errors.Is(err, errUnfit) {
		t.Fatalf("got %v, want a halt", err)
	}
	logs.hydrate(t, s)
	expectValue(t, s.Stores[1], 200, "new")
	if reads := logs[0].reads; len(reads) != 1 {
		t.Errorf("the task's own changelog was read from %v", reads)
	}
}

func TestTheFillEndsThoughATableIsExcisedBeforeItArrives(t *testing.T) {
	t.Parallel()
	s3, logs := startS3(t), filledLogs(t)
	host := smallHost(t, s3.bucket)
	logs[1].addNoise(t, 1000, 1020)
	s := openWithTable(t, host, 2)
	logs.hydrate(t, s)
	saveSnapshot(t, s)

	s3.hang(firstBlocks)
	s = openWithTable(t, host, 3)
	logs[1], logs[2] = &packedLog{}, &packedLog{}
	logs.hydrate(t, s)
	eventually(t, "the fill ends", func() bool { return !s.Lazy() })
	must(t, s.Tend())
	expectValue(t, s.Stores[0], 5, "own")
}

package state

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/state/snapshot"
)

// A packedLog serves all that it has, compressed, in one fetch.
type packedLog struct {
	data       []byte
	start, end int64
	reads      []int64
}

// add appends a batch with a value under each of a range of keys.
func (l *packedLog) add(tb testing.TB, from, to int, value string) {
	zstd, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	must(tb, err)
	var writer record.Writer
	for i := from; i < to; i++ {
		writer.Append(&record.Record{Key: keyNumber(i), Value: []byte(value)}, 1<<20)
	}
	for _, batch := range writer.Batches() {
		sealed := batch.Seal(record.Producer{}, zstd)
		binary.BigEndian.PutUint64(sealed, uint64(l.end))
		l.data, l.end = append(l.data, sealed...), l.end+int64(batch.Count())
	}
}

// addNoise appends values that do not compress, so that their table has many blocks.
func (l *packedLog) addNoise(tb testing.TB, from, to int) {
	noise := make([]byte, 25_000)
	for key := from; key < to; key++ {
		_, _ = rand.Read(noise) // It never fails.
		l.add(tb, key, key+1, string(noise))
	}
}

func keyNumber(i int) []byte { return fmt.Appendf(nil, "key-%07d", i) }

// packedLogs are a task's changelogs, whose tombstones last for an hour.
type packedLogs []*packedLog

func (l packedLogs) Start(_ context.Context, i int) (int64, error)        { return l[i].start, nil }
func (packedLogs) Tombstones(context.Context, int) (time.Duration, error) { return time.Hour, nil }

func (l packedLogs) Read(_ context.Context, i int, from, to int64, each func(*record.Reader) error) error {
	if from >= to {
		return nil
	}
	if from < l[i].start {
		return kafka.ErrOutOfRange
	}
	l[i].reads = append(l[i].reads, from)
	data := record.NewReader(l[i].data, nil, from)
	return each(&data)
}

func (l packedLogs) target() Target {
	target := Target{AsOf: time.Now(), Final: true}
	target.Reaches = func(_ context.Context, i int, read kafka.Offset, _ int64) (bool, error) {
		return l[i].end >= read.At, nil
	}
	for _, log := range l {
		target.Ends = append(target.Ends, log.end)
	}
	return target
}

func (l packedLogs) hydrate(tb testing.TB, s *State) (done Hydration) {
	tb.Helper()
	must(tb, s.Hydrate(tb.Context(), l, l.target(), &done))
	return done
}

func smallHost(tb testing.TB, bucket *snapshot.Bucket) *Host {
	host, err := NewHost(tb.TempDir(), Limits{MemoryBytes: 8 << 20, DiskBytes: 1 << 30, SnapshotBytes: 1 << 30}, bucket)
	must(tb, err)
	host.SawTimeout(time.Minute)
	tb.Cleanup(host.Close)
	return host
}

func openState(tb testing.TB, host *Host, specs ...Spec) *State {
	s := host.Open("task", specs, slog.New(slog.DiscardHandler))
	tb.Cleanup(s.Close)
	return s
}

var ownSpec = Spec{Name: "own", Changelog: kafka.TopicID{1}}

// expectValue takes an empty string for no value.
func expectValue(tb testing.TB, store *Store, key int, want string) {
	tb.Helper()
	got, _, err := store.Get(keyNumber(key))
	if err != nil || string(got) != want {
		tb.Fatalf("key %d of %s is %q, want %q: %v", key, store.Name, got, want, err)
	}
}

func TestReplayTendsTheCacheWithinAFetch(t *testing.T) {
	t.Parallel()
	s, logs := openState(t, smallHost(t, nil), ownSpec), packedLogs{{}}
	logs[0].add(t, 0, 50_000, "v")
	store := s.Stores[0]
	var peak int64
	store.Follow = func(_ context.Context, rec *record.Record) error {
		peak = max(peak, store.Size())
		return store.Apply(rec)
	}
	logs.hydrate(t, s)
	if most := 2 * s.host.limits.cacheBytes(); peak > most {
		t.Errorf("the cache reached %d bytes, and may have %d", peak, most)
	}
	for key := 0; key < 50_000; key += 7 {
		expectValue(t, store, key, "v")
	}
}

func TestReplayGoesOnFromTheMiddleOfABatch(t *testing.T) {
	t.Parallel()
	s, logs := openState(t, smallHost(t, nil), ownSpec), packedLogs{{}}
	logs[0].add(t, 0, 10_000, "v")
	ended, cancel := context.WithCancel(t.Context())
	s.Stores[0].Follow = func(_ context.Context, rec *record.Record) error {
		cancel()
		return s.Stores[0].Apply(rec)
	}
	var first Hydration
	if err := s.Hydrate(ended, logs, logs.target(), &first); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v after %d records", err, first.Replayed)
	}
	if second := logs.hydrate(t, s); first.Replayed+second.Replayed != 10_000 {
		t.Errorf("replayed %d and %d records", first.Replayed, second.Replayed)
	}
	expectValue(t, s.Stores[0], 9999, "v")
}

func TestNothingBeyondALostTombstoneIsSaved(t *testing.T) {
	t.Parallel()
	s, logs := openState(t, smallHost(t, nil), ownSpec), packedLogs{{}}
	logs[0].add(t, 0, 1, "v")
	logs.hydrate(t, s)
	store := s.Stores[0]
	store.at.Fresh = time.Now().Add(-2 * time.Hour)
	logs[0].add(t, 1, 20_000, "v")
	gap := logs[0].end
	logs[0].end++
	logs[0].add(t, 20_000, 40_000, "v")

	err := s.replay(t.Context(), logs, logs.target(), &Hydration{})
	if !errors.Is(err, errUnfit) || store.saved.Offset > gap || store.saved.Offset <= 1 {
		t.Fatalf("saved up to %d, with a gap at %d: %v", store.saved.Offset, gap, err)
	}
}

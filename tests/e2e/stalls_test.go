package e2e

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/local"
)

// A hang leaves the S3 requests that match unanswered, while it is on, and counts them.
type hang struct {
	on       atomic.Bool
	requests atomic.Int32
}

func (h *hang) of(matches func(local.S3Request) bool) local.Option {
	return local.S3Faults(func(r local.S3Request) (fault local.S3Fault) {
		if h.on.Load() && matches(r) {
			h.requests.Add(1)
			fault.Stall = time.Hour
		}
		return fault
	})
}

func readOf(part string) func(local.S3Request) bool {
	return func(r local.S3Request) bool { return r.Kind == local.S3Get && strings.Contains(r.Key, part) }
}

func TestTasksUseTheChangelogWhenS3NeverAnswers(t *testing.T) {
	t.Parallel()
	const partitions = 32
	for name, matches := range map[string]func(local.S3Request) bool{
		"anything": func(local.S3Request) bool { return true }, "a descriptor": readOf("/snapshots/"), "a block": readOf("/tables/"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			book, logs := w.logbook()
			var s3 hang
			w.start(w.app(w.count), local.Partitions(partitions), local.Env("WADI_MAX_CONCURRENCY=1"), snapshotOften, logs, s3.of(matches))
			keys := spread(200, 200)
			w.send(keys...)
			w.goCold()

			s3.on.Store(true)
			resume := w.pause()
			w.send(keys...)
			resume()
			w.expectCounts(slices.Repeat(keys, 2))
			w.quiet()
			contains(t, book.String(), "base refused", "S3 has not answered", "base=changelog")
			equal(t, slices.ContainsFunc(w.reports(), func(r lease.TaskReport) bool { return r.Outcome != lease.OK }), false)
			t.Logf("%d requests hung", s3.requests.Load())
			if hung := s3.requests.Load(); hung > 12*partitions {
				t.Errorf("%d requests hung", hung)
			}
		})
	}
}

func TestRunningTasksGiveUpSnapshotsWhoseBlocksHang(t *testing.T) {
	w := newWorld(t)
	book, logs := w.logbook()
	var s3 hang
	indexed := map[string]bool{}
	w.start(w.tableApp(), local.Partitions(32), local.Env("WADI_MAX_CONCURRENCY=1", "WADI_SNAPSHOT_BYTES=50000"), logs, s3.of(func(r local.S3Request) bool {
		// The first read of each table is of its index.
		defer func() { indexed[r.Key] = true }()
		return readOf("/tables/")(r) && indexed[r.Key]
	}))
	keys := spread(1000, 1000)
	resume := w.pause()
	w.fill(keys, 5000)
	resume()
	w.goCold()

	s3.on.Store(true)
	w.expectSizes(keys, 5000)
	contains(t, book.String(), `base=warm why="S3 has not answered reads of tables`)
	t.Logf("%d requests hung, in %d leases", s3.requests.Load(), len(w.leaseEndings()))
}

func TestHangingUploadsHoldBackNeitherRecordsNorTheEndOfALease(t *testing.T) {
	w := newWorld(t)
	book, logs := w.logbook()
	var s3 hang
	s3.on.Store(true)
	w.start(w.app(w.count), local.Partitions(4), snapshotOften, logs, s3.of(func(r local.S3Request) bool { return r.Kind == local.S3Put }))
	keys := spread(40, 40)
	w.send(keys...)
	w.eventually("an upload hangs", func() bool { return s3.requests.Load() > 0 })
	w.send(keys...)
	w.expectCounts(slices.Repeat(keys, 2))
	w.quiet()
	contains(t, book.String(), "snapshot failed", "S3 has not answered uploads")
	equal(t, slices.Contains(w.leaseEndings(), lease.TimeUp), false)
}

func (w *world) leaseEndings() (endings []lease.Ending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range w.events {
		if event.Report != nil {
			endings = append(endings, event.Report.Ended)
		}
	}
	return endings
}

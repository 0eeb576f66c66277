package state

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// A hangingS3 is a bucket that leaves some requests unanswered.
type hangingS3 struct {
	bucket *Bucket
	hung   atomic.Int32

	mu      sync.Mutex
	matches func(*http.Request) bool
}

func startS3(t *testing.T) *hangingS3 {
	backend, s := s3mem.New(), &hangingS3{}
	must(t, backend.CreateBucket("bucket"))
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		hangs := s.matches != nil && s.matches(r)
		s.mu.Unlock()
		if !hangs {
			fake.ServeHTTP(w, r)
			return
		}
		s.hung.Add(1)
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that its caller has gone.
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	s.bucket = NewBucket(aws.Config{Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}, server.URL, "bucket")
	return s
}

func (s *hangingS3) hang(matches func(*http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.matches = matches
}

// firstBlocks spares the ends of tables, where their indexes are.
func firstBlocks(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Range"), "bytes=0-") && len(r.Header.Get("Range")) > len("bytes=0-9999")
}

func saveSnapshot(t *testing.T, s *State) {
	t.Helper()
	must(t, s.Snapshot())
	s.AwaitUpload(t.Context())
	if s.HasTail() {
		t.Fatal("the snapshot failed")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestASnapshotInUseIsGivenUpWhenItsBlocksHangAndUsedAgainLater(t *testing.T) {
	t.Parallel()
	s3, logs := startS3(t), packedLogs{{}}
	host := smallHost(t, s3.bucket)
	s3.bucket.blocks.tick = 30 * time.Millisecond
	const value = "v"
	logs[0].add(t, 0, 1, value)
	logs[0].addNoise(t, 1, 20)
	s := openState(t, host, ownSpec)
	logs.hydrate(t, s)
	saveSnapshot(t, s)

	s3.hang(firstBlocks)
	s = openState(t, host, ownSpec)
	if done := logs.hydrate(t, s); done.Base != Snapshot {
		t.Fatalf("the base was %s", done.Base)
	}
	if _, _, err := s.Stores[0].Get(keyNumber(0)); !errors.Is(err, errSilent) || s.Usable() {
		t.Fatalf("got %v, and the state is usable: %t", err, s.Usable())
	}
	if done := logs.hydrate(t, s); done.Base != Changelog {
		t.Fatalf("the base was %s", done.Base)
	}
	expectValue(t, s.Stores[0], 0, value)

	s3.hang(nil)
	eventually(t, "a snapshot is used", func() bool {
		s = openState(t, host, ownSpec)
		return logs.hydrate(t, s).Base == Snapshot
	})
	expectValue(t, s.Stores[0], 0, value)
}

func TestSnapshotsAreSavedAgainAfterAHang(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]string{"upload": http.MethodPut, "listing": http.MethodGet} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s3, logs := startS3(t), packedLogs{{}}
			s := openState(t, smallHost(t, s3.bucket), ownSpec)
			logs[0].add(t, 0, 10, "v")
			logs.hydrate(t, s)
			s3.bucket.puts.tick, s3.bucket.listings.tick = 20*time.Millisecond, 20*time.Millisecond
			upload := func() error {
				must(t, s.Snapshot())
				s.AwaitUpload(t.Context())
				return s.upload.err
			}

			s3.hang(func(r *http.Request) bool { return r.Method == method })
			if err := upload(); !errors.Is(err, errSilent) {
				t.Fatalf("got %v", err)
			}
			s3.hang(nil)
			eventually(t, "a snapshot is saved", func() bool { return upload() == nil })
		})
	}
}

func TestANoteThatHangsIsNotWrittenEverySecond(t *testing.T) {
	t.Parallel()
	s3 := startS3(t)
	s3.hang(func(*http.Request) bool { return true })
	var writes atomic.Int32
	stop := KeepNote(s3.bucket, "app", "note", func() int32 { return writes.Add(1) })
	eventually(t, "a note is due", func() bool { return writes.Load() > 0 })
	time.Sleep(2 * noteEvery)
	stop()
	if hung := s3.hung.Load(); hung > 1 {
		t.Errorf("%d requests hung", hung)
	}
}

func neverAnswered(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// expectSilence demands that a call that is never answered is given up after so long on the test's clock.
func expectSilence(t *testing.T, b *breaker, want time.Duration) {
	t.Helper()
	began := time.Now()
	if err := b.guard(t.Context(), nil, neverAnswered); !errors.Is(err, errSilent) || time.Since(began) != want {
		t.Errorf("got %v after %v, want silence after %v", err, time.Since(began), want)
	}
}

func TestCallsShareOneWaitAndThenPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker("reads")
		short, cancel := context.WithTimeout(t.Context(), 2*time.Second+breakerTick/2)
		defer cancel()
		if err := b.guard(short, nil, neverAnswered); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		expectSilence(t, b, 3*time.Second)
		for _, seconds := range []int{4, 8, 16, 30, 30} {
			time.Sleep(time.Duration(seconds)*time.Second - breakerTick)
			expectSilence(t, b, 0)
			time.Sleep(breakerTick)
			expectSilence(t, b, time.Second)
		}
		time.Sleep(30 * time.Second)
		must(t, b.guard(t.Context(), nil, func(context.Context) error { return nil }))
		expectSilence(t, b, s3Patience)
	})
}

func TestOneSilentCallDoesNotTripTheBreakerForTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker("reads")
		time.AfterFunc(3*time.Second, b.answered)
		expectSilence(t, b, s3Patience)
		must(t, b.check())
	})
}

func TestASlowCallThatMovesIsNotGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := &watchedBody{ReaderAt: strings.NewReader("body")}
		must(t, newBreaker("uploads").guard(t.Context(), &body.moved, func(ctx context.Context) error {
			for range 10 {
				time.Sleep(2 * time.Second)
				_, err := body.ReadAt(make([]byte, 1), 0)
				must(t, err)
			}
			return ctx.Err()
		}))
	})
}

package state

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/wadi-streams/wadi/state/snapshot"
)

// A hangingS3 is a bucket that leaves some requests unanswered.
type hangingS3 struct {
	bucket *snapshot.Bucket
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
	s.bucket = snapshot.NewBucket(aws.Config{Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}, server.URL, "bucket")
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
	if _, _, err := s.Stores[0].Get(keyNumber(0)); !errors.Is(err, snapshot.ErrSilent) || s.Usable() {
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
			upload := func() error {
				must(t, s.Snapshot())
				s.AwaitUpload(t.Context())
				return s.upload.err
			}

			s3.hang(func(r *http.Request) bool { return r.Method == method })
			if err := upload(); !errors.Is(err, snapshot.ErrSilent) {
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
	stop := snapshot.KeepNote(s3.bucket, "app", "note", func() int32 { return writes.Add(1) })
	eventually(t, "a note is due", func() bool { return writes.Load() > 0 })
	time.Sleep(2 * time.Second)
	stop()
	if hung := s3.hung.Load(); hung > 1 {
		t.Errorf("%d requests hung", hung)
	}
}

// Package s3host serves one S3 bucket on loopback with gofakes3, and adds
// metering, delays and faults.
package s3host

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3afero"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/wadi-streams/wadi/local/internal/loopback"
)

// What a Lambda sandbox can expect of S3.
const (
	AWSLatency   = 25 * time.Millisecond
	AWSBandwidth = 78_000_000
)

// Config describes the bucket. The zero value is fast, faultless and in memory.
type Config struct {
	Bucket string // default "wadi"
	// Dir, if set, keeps the objects as files there. A listing is then always
	// one page, and a key cannot also be the folder of another ("a" and "a/b").
	Dir string

	Latency time.Duration // added to each request
	// Bandwidth caps bytes a second, up and down together, for each access key
	// id: give each sandbox its own key to give it its own link. Zero is no cap.
	Bandwidth int

	// Faults decides what goes wrong with each request. Calls never overlap,
	// so it may draw on one seeded source.
	Faults func(Request) Fault
}

// Usage counts what was asked of the bucket, failed requests included.
type Usage struct {
	Requests           map[Kind]int
	BytesUp, BytesDown int64 // of bodies
}

// Host is a running bucket. It is safe for concurrent use.
type Host struct {
	cfg     Config
	s3      http.Handler
	server  *http.Server
	serving sync.RWMutex // read-held by each request, so that Close can wait for them

	deciding sync.Mutex // serialises cfg.Faults

	mu    sync.Mutex
	usage Usage
	links map[string]time.Time // by access key: when its link is next free
}

// Start serves the bucket on a free loopback port.
func Start(cfg Config) (*Host, error) {
	cfg.Bucket = cmp.Or(cfg.Bucket, "wadi")
	if err := gofakes3.ValidateBucketName(cfg.Bucket); err != nil {
		return nil, fmt.Errorf("s3host: bucket %q: %w", cfg.Bucket, err)
	}
	if cfg.Faults == nil {
		cfg.Faults = func(Request) Fault { return Fault{} }
	}
	backend, err := openBackend(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("s3host: open %s: %w", cfg.Dir, err)
	}
	if err := backend.CreateBucket(cfg.Bucket); err != nil && !gofakes3.IsAlreadyExists(err) {
		return nil, fmt.Errorf("s3host: create bucket %s: %w", cfg.Bucket, err)
	}
	h := &Host{
		cfg:   cfg,
		s3:    gofakes3.New(backend, gofakes3.WithoutVersioning()).Server(),
		usage: Usage{Requests: map[Kind]int{}},
		links: map[string]time.Time{},
	}
	if h.server, err = loopback.Serve(http.HandlerFunc(h.serve)); err != nil {
		return nil, fmt.Errorf("s3host: %w", err)
	}
	return h, nil
}

func openBackend(dir string) (gofakes3.Backend, error) {
	if dir == "" {
		return s3mem.New(), nil
	}
	fs, err := s3afero.FsPath(dir, s3afero.FsPathCreateAll)
	if err != nil {
		return nil, err
	}
	if err := removeStaged(dir); err != nil {
		return nil, err
	}
	return s3afero.MultiBucket(fs)
}

// removeStaged removes the uploads that a kill interrupted, which would be listed as objects.
func removeStaged(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && stagedName.MatchString(entry.Name()) {
			return os.Remove(path)
		}
		return err
	})
}

var stagedName = regexp.MustCompile(`^\.(obj|meta)-.*\.tmp$`)

// URL is the endpoint to give an S3 client. Any credentials will do.
func (h *Host) URL() string { return "http://" + h.server.Addr }

// Bucket is the bucket's name.
func (h *Host) Bucket() string { return h.cfg.Bucket }

// Usage returns the totals since Start.
func (h *Host) Usage() Usage {
	h.mu.Lock()
	defer h.mu.Unlock()
	usage := h.usage
	usage.Requests = maps.Clone(usage.Requests)
	return usage
}

// Close cuts every connection and waits for writes in progress.
func (h *Host) Close() error {
	err := h.server.Close()
	h.serving.Lock()
	defer h.serving.Unlock()
	return err
}

package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// keptSnapshots is how many of the newest snapshots may be opened or built on.
	keptSnapshots = 2
	uploaders     = 4
)

// snapshots is one task's folder in the bucket.
type snapshots struct {
	bucket *Bucket
	prefix string
	log    *slog.Logger
	// readOnly means that the folder is another's, and is read only as far as needed.
	readOnly bool

	mu sync.Mutex
	// known spares reading a descriptor twice, as none ever changes.
	known map[string]*descriptor
	lost  []string
	// distrusted means that some base has been refused, so a kept snapshot that is further on may be of no use.
	distrusted atomic.Bool

	// collectedAt belongs to the one upload at a time.
	collectedAt time.Time
}

func (s *snapshots) descriptors() string         { return s.prefix + "/snapshots/" }
func (s *snapshots) tables() string              { return s.prefix + "/tables/" }
func (s *snapshots) tableKey(name string) string { return s.tables() + name }

// newKey sorts newer descriptors first.
func (s *snapshots) newKey(taken time.Time) string {
	return fmt.Sprintf("%s%019d-%s.json.gz", s.descriptors(), math.MaxInt64-taken.UnixNano(), rand.Text()[:8])
}

// load reads descriptors. It deletes and leaves out those that are damaged.
func (s *snapshots) load(ctx context.Context, listed []object) ([]*descriptor, error) {
	loaded := make([]*descriptor, len(listed))
	var loads errgroup.Group
	loads.SetLimit(uploaders)
	s.mu.Lock()
	known := s.known
	s.mu.Unlock()
	for i, o := range listed {
		if loaded[i] = known[o.key]; loaded[i] == nil {
			loads.Go(func() (err error) {
				loaded[i], err = s.read(ctx, o.key)
				return err
			})
		}
	}
	err := loads.Wait()
	loaded = slices.DeleteFunc(loaded, func(d *descriptor) bool { return d == nil })
	s.remember(loaded[:min(len(loaded), keptSnapshots)]...)
	return loaded, err
}

func (s *snapshots) remember(descriptors ...*descriptor) {
	known := map[string]*descriptor{}
	for _, d := range descriptors {
		known[d.key] = d
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = known
}

func (s *snapshots) read(ctx context.Context, key string) (*descriptor, error) {
	data, err := s.bucket.get(ctx, key, 0, 0)
	if errors.Is(err, ErrNoObject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	d, err := parseDescriptor(data)
	if errors.Is(err, errDamagedDescriptor) {
		s.log.Warn("base refused", "base", Snapshot, "why", fmt.Errorf("%s: %w", key, err))
		return nil, s.delete(ctx, []string{key})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	d.key = key
	return d, nil
}

// kept returns the newest snapshots, newest first. With an error it returns those that it could read.
func (s *snapshots) kept(ctx context.Context) ([]*descriptor, error) {
	listed, err := s.bucket.list(ctx, s.descriptors())
	if err != nil {
		return nil, err
	}
	return s.load(ctx, listed[:min(len(listed), keptSnapshots)])
}

func (s *snapshots) readTable(ctx context.Context, t table, from, to int64) ([]byte, error) {
	data, err := s.bucket.get(ctx, s.tableKey(t.Object), from, to)
	switch {
	case errors.Is(err, ErrNoObject):
		return nil, &lostObject{t.Object, "missing"}
	case err == nil && int64(len(data)) != to-from:
		return nil, &lostObject{t.Object, "cut short"}
	}
	return data, err
}

// condemn deletes every descriptor that names a lost object.
func (s *snapshots) condemn(ctx context.Context, object string) {
	s.mu.Lock()
	s.lost = append(s.lost, object)
	s.mu.Unlock()
	listed, listErr := s.bucket.list(ctx, s.descriptors())
	all, loadErr := s.load(ctx, listed)
	var keys []string
	for _, d := range all {
		if slices.ContainsFunc(d.Tables, func(t table) bool { return t.Object == object }) {
			keys = append(keys, d.key)
		}
	}
	if err := errors.Join(listErr, loadErr, s.delete(ctx, keys)); err != nil {
		s.log.Warn("snapshots that name a lost object remain", "object", object, "error", err)
	}
}

func (s *snapshots) condemned(object string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.lost, object)
}

// save uploads the tables that S3 lacks, and then the descriptor.
func (s *snapshots) save(ctx context.Context, c *pebbleCheckpoint, grace time.Duration) error {
	d := &descriptor{Version: descriptorVersion, Taken: time.Now().Round(0), Positions: c.positions, Files: map[string][]byte{}}
	// What this sandbox once uploaded or restored may since have been collected.
	// A descriptor that cannot be read only means uploading more.
	listed, err := s.bucket.list(ctx, s.descriptors())
	if errors.Is(err, errSilent) {
		return err
	}
	kept, _ := s.load(ctx, listed[:min(len(listed), keptSnapshots)])
	if len(kept) > 0 && kept[0].isAheadOf(d) && !s.distrusted.Load() {
		return nil // It would push a better one out.
	}
	alive := namedBy(kept)
	files, err := os.ReadDir(c.dir)
	if err != nil {
		return err
	}
	var fresh []int
	for _, file := range files {
		name := file.Name()
		if filepath.Ext(name) != ".sst" {
			if d.Files[name], err = os.ReadFile(filepath.Join(c.dir, name)); err != nil {
				return err
			}
			continue
		}
		t, stored := c.fs.object(name)
		if !stored || !alive[t.Object] {
			t, fresh = table{File: name, Object: rand.Text() + ".sst"}, append(fresh, len(d.Tables))
		}
		d.Tables = append(d.Tables, t)
	}

	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(uploaders)
	for _, i := range fresh {
		uploads.Go(func() error { return s.upload(uploadCtx, c, &d.Tables[i]) })
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	if took := time.Now().Round(0).Sub(d.Taken); took > grace/2 {
		return fmt.Errorf("the upload took %v, so the objects that it builds on may be collected", took.Round(time.Second))
	}
	data, err := d.encode()
	if d.key = s.newKey(d.Taken); err == nil {
		err = s.bucket.put(ctx, d.key, bytes.NewReader(data))
	}
	if err != nil {
		return err
	}
	var uploaded int64
	for _, i := range fresh {
		c.fs.uploaded(d.Tables[i])
		uploaded += d.Tables[i].Size
	}
	s.remember(append(kept[:min(len(kept), keptSnapshots-1)], d)...)
	s.log.Info("snapshot saved", "bytes", d.size(), "uploaded", uploaded+int64(len(data)))

	if err := s.collect(ctx, grace); err != nil && ctx.Err() == nil {
		s.log.Warn("old snapshots remain", "error", err)
	}
	return nil
}

func (s *snapshots) upload(ctx context.Context, c *pebbleCheckpoint, t *table) error {
	// A link to a table that is still being fetched has holes.
	if remote := c.fs.remote[t.File]; remote != nil {
		if err := c.fs.complete(ctx, remote); err != nil {
			return err
		}
	}
	path := filepath.Join(c.dir, t.File)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	t.Size = info.Size()
	if t.Checksum, err = checksumFile(path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return s.bucket.put(ctx, s.tableKey(t.Object), file)
}

func namedBy(descriptors []*descriptor) map[string]bool {
	named := map[string]bool{}
	for _, d := range descriptors {
		for _, t := range d.Tables {
			named[t.Object] = true
		}
	}
	return named
}

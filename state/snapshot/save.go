package snapshot

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Checkpoint is a folder of hard links to one version of a database.
type Checkpoint struct {
	Dir       string
	FS        *FS
	Positions []Position
}

// Remove deletes the links. If they stay, the next checkpoint says so.
func (c *Checkpoint) Remove() { _ = os.RemoveAll(c.Dir) }

// Save uploads the tables that S3 lacks, and then the descriptor.
// The grace is how long an object outlives the last kept snapshot that names it.
func (f *Folder) Save(ctx context.Context, c *Checkpoint, grace time.Duration) error {
	d := &Descriptor{Version: descriptorVersion, Taken: time.Now().Round(0), Positions: c.Positions, Files: map[string][]byte{}}
	// What this sandbox once uploaded or restored may since have been collected.
	// A descriptor that cannot be read only means uploading more.
	listed, err := f.bucket.list(ctx, f.descriptors())
	if errors.Is(err, ErrSilent) {
		return err
	}
	kept, _ := f.load(ctx, listed[:min(len(listed), keptSnapshots)])
	if len(kept) > 0 && kept[0].isAheadOf(d) && !f.distrusted.Load() {
		return nil // It would push a better one out.
	}
	alive := namedBy(kept)
	files, err := os.ReadDir(c.Dir)
	if err != nil {
		return err
	}
	var fresh []int
	for _, file := range files {
		name := file.Name()
		if filepath.Ext(name) != ".sst" {
			if d.Files[name], err = os.ReadFile(filepath.Join(c.Dir, name)); err != nil {
				return err
			}
			continue
		}
		t, stored := c.FS.object(name)
		if !stored || !alive[t.Object] {
			t, fresh = table{File: name, Object: rand.Text() + ".sst"}, append(fresh, len(d.Tables))
		}
		d.Tables = append(d.Tables, t)
	}

	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(uploaders)
	for _, i := range fresh {
		uploads.Go(func() error { return f.upload(uploadCtx, c, &d.Tables[i]) })
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	if took := time.Now().Round(0).Sub(d.Taken); took > grace/2 {
		return fmt.Errorf("the upload took %v, so the objects that it builds on may be collected", took.Round(time.Second))
	}
	data, err := d.encode()
	if d.key = f.newKey(d.Taken); err == nil {
		err = f.bucket.put(ctx, d.key, bytes.NewReader(data))
	}
	if err != nil {
		return err
	}
	var uploaded int64
	for _, i := range fresh {
		c.FS.uploaded(d.Tables[i])
		uploaded += d.Tables[i].Size
	}
	f.remember(append(kept[:min(len(kept), keptSnapshots-1)], d)...)
	f.log.Info("snapshot saved", "bytes", d.Size(), "uploaded", uploaded+int64(len(data)))

	if err := f.collect(ctx, grace); err != nil && ctx.Err() == nil {
		f.log.Warn("old snapshots remain", "error", err)
	}
	return nil
}

func (f *Folder) upload(ctx context.Context, c *Checkpoint, t *table) error {
	// A link to a table that is still being fetched has holes.
	if remote := c.FS.remote[t.File]; remote != nil {
		if err := c.FS.complete(ctx, remote); err != nil {
			return err
		}
	}
	path := filepath.Join(c.Dir, t.File)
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
	return f.bucket.put(ctx, f.tableKey(t.Object), file)
}

func namedBy(descriptors []*Descriptor) map[string]bool {
	named := map[string]bool{}
	for _, d := range descriptors {
		for _, t := range d.Tables {
			named[t.Object] = true
		}
	}
	return named
}

package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/singleflight"

	"github.com/wadi-streams/wadi/internal/async"
)

const (
	// blockSize is the least that is fetched for a read, and fillSize what the fill fetches at a time.
	blockSize = 32 << 10
	fillSize  = 2 << 20
	fillers   = 4
	// eagerTables is how many of the newest tables have their indexes fetched at once. Every lookup passes through them.
	eagerTables = 24
)

// An FS shows Pebble a snapshot before it is downloaded. Its tables are
// sparse files whose blocks are fetched when read, while the rest fills in
// behind. It never syncs: no folder is used again after its process dies.
type FS struct {
	vfs.FS
	Dir    string
	folder *Folder
	reads  func() context.Context
	breaks func(error)

	// remote holds the snapshot's tables by file name. It does not change.
	remote   map[string]*remoteTable
	newest   *remoteTable
	unfilled atomic.Int64
	stalled  atomic.Bool
	stopFill func()

	mu sync.Mutex
	// objects holds, by file name, the tables of this database that are in S3.
	// File names mean nothing beyond it: two restores reuse them for different bytes.
	objects map[string]table
}

type remoteTable struct {
	table
	path     string
	have     []atomic.Bool
	complete atomic.Bool
	fetches  singleflight.Group
}

// indexAt guesses where the table's filter, index and footer begin. Pebble
// reads them one after another, which would be a round trip each.
func (t *remoteTable) indexAt() int64 { return max(0, t.Size-t.Size/48-blockSize) }

// A LostObject is a snapshot's object that is missing or damaged.
type LostObject struct{ name, how string }

func (e *LostObject) Error() string { return fmt.Sprintf("snapshot object %s is %s", e.name, e.how) }

// NewFS returns the file system of a database in dir. A read that waits for S3 gives up
// when the context that reads returns has ended. Breaks hears if the database can no longer be trusted.
func NewFS(dir string, from *Folder, reads func() context.Context, breaks func(error)) *FS {
	return &FS{
		FS: vfs.Default, Dir: dir, folder: from, reads: reads, breaks: breaks,
		remote: map[string]*remoteTable{}, objects: map[string]table{}, stopFill: func() {},
	}
}

// Restore lays out the snapshot, if there is one, and starts to fill it in.
func (fs *FS) Restore(d *Descriptor) error {
	if err := os.Mkdir(fs.Dir, 0o700); err != nil || d == nil {
		return err
	}
	for name, content := range d.Files {
		if err := os.WriteFile(filepath.Join(fs.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	var tables []*remoteTable
	for _, t := range d.Tables {
		r := &remoteTable{table: t, path: filepath.Join(fs.Dir, t.File), have: make([]atomic.Bool, (t.Size+blockSize-1)/blockSize)}
		if err := errors.Join(os.WriteFile(r.path, nil, 0o600), os.Truncate(r.path, t.Size)); err != nil {
			return err
		}
		fs.remote[t.File], fs.objects[t.File], tables = r, t, append(tables, r)
	}
	fs.unfilled.Store(int64(len(tables)))

	slices.SortFunc(tables, func(a, b *remoteTable) int { return cmp.Or(len(b.File)-len(a.File), cmp.Compare(b.File, a.File)) })
	if len(tables) > 0 {
		fs.newest = tables[0]
	}
	fs.stopFill = async.Start(context.Background(), func(ctx context.Context) {
		var eager sync.WaitGroup
		for _, t := range tables[:min(len(tables), eagerTables)] {
			eager.Go(func() { _ = fs.fetch(ctx, t, t.indexAt(), t.Size) }) // The fill will meet any error again.
		}
		eager.Wait()
		if !fs.folder.readOnly {
			fs.fill(ctx, tables)
		}
	})
	return nil
}

// AwaitFirstBlock waits for the index that any lookup would read first. If S3 is
// silent, that shows while hydration can still turn to the changelog.
func (fs *FS) AwaitFirstBlock(ctx context.Context) error {
	if fs.newest == nil {
		return nil
	}
	err := fs.demand(ctx, fs.newest, fs.newest.indexAt(), fs.newest.Size)
	if !errors.Is(err, ErrSilent) {
		return nil // A read will meet any other error again.
	}
	return err
}

// demand fetches a range that somebody waits for. If S3 is silent, the database is given up for the changelog.
func (fs *FS) demand(ctx context.Context, t *remoteTable, from, to int64) error {
	err := fs.fetch(ctx, t, from, to)
	if errors.Is(err, ErrSilent) {
		fs.breaks(err)
	}
	return err
}

// Close stops the fill.
func (fs *FS) Close() { fs.stopFill() }

// Corrupt names what Pebble found damaged. Pebble's own message would quote keys.
func (fs *FS) Corrupt(path string) error {
	if t := fs.remote[filepath.Base(path)]; t != nil {
		return &LostObject{t.Object, "damaged"}
	}
	return fmt.Errorf("the local file %s is damaged", filepath.Base(path))
}

func (fs *FS) object(file string) (table, bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	t, found := fs.objects[file]
	return t, found
}

func (fs *FS) uploaded(t table) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.objects[t.File] = t
}

// Remove implements [vfs.FS].
func (fs *FS) Remove(name string) error {
	fs.mu.Lock()
	delete(fs.objects, filepath.Base(name))
	fs.mu.Unlock()
	if t := fs.remote[filepath.Base(name)]; t != nil {
		fs.finish(t) // An excised table goes before it is filled.
	}
	return fs.FS.Remove(name)
}

// Open implements [vfs.FS].
func (fs *FS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, options...)
	if t := fs.remote[filepath.Base(name)]; t != nil && err == nil && !t.complete.Load() {
		return lazyFile{file, fs, t}, nil
	}
	return file, err
}

// Create implements [vfs.FS].
func (fs *FS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return neverSynced(fs.FS.Create(name, category))
}

// OpenDir implements [vfs.FS].
func (fs *FS) OpenDir(name string) (vfs.File, error) { return neverSynced(fs.FS.OpenDir(name)) }

type lazyFile struct {
	vfs.File
	fs    *FS
	table *remoteTable
}

func (f lazyFile) ReadAt(p []byte, offset int64) (int, error) {
	from, to := offset, offset+int64(len(p))
	if f.fs.folder.readOnly {
		to += f.table.readAhead(from, to)
	}
	if to > f.table.indexAt() {
		from, to = min(from, f.table.indexAt()), f.table.Size
	}
	if err := f.fs.demand(f.fs.reads(), f.table, from, to); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

type unsyncedFile struct{ vfs.File }

func neverSynced(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func (unsyncedFile) Sync() error                { return nil }
func (unsyncedFile) SyncData() error            { return nil }
func (unsyncedFile) SyncTo(int64) (bool, error) { return true, nil }

package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable/block"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
)

const (
	// pebbleFormat is pinned, so that a newer Pebble cannot block a rollback.
	pebbleFormat = pebble.FormatValueSeparation
	// prefixSize is the length of the changelog's topic id, which starts each of a store's keys.
	prefixSize = len(kafka.TopicID{})
	// filterBits for each key let a lookup pass over 99 in 100 of the tables that lack it.
	filterBits = 10
)

// A disk is one task's Pebble database. It is written only by ingesting sorted
// files, so it needs no log and no memtable, and each write is whole or absent.
type disk struct {
	host *Host
	log  *slog.Logger
	// dir holds the database in "db", and beside it files on their way in or out.
	dir     string
	fs      *lazyFS
	options *pebble.Options
	db      *pebble.DB
	size    int64
	// lookup is reused, because Get passes over the filters of the last level.
	lookup *pebble.Iterator
	// ranges is reused, so that a range that follows another finds its blocks in hand.
	ranges *pebble.Iterator
	key    []byte
	// filters is what the last getAll learnt.
	filters map[pebble.TableNum]block.Handle

	broken       atomic.Pointer[error]
	stopPrefetch func()
}

// openDisk opens a new database, which is empty or reads a snapshot.
func (s *State) openDisk(from *descriptor) (*disk, error) {
	if err := s.host.checkDisk(from.size()); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.host.dir, "")
	if err != nil {
		return nil, fault.Mark(fault.Outage, err)
	}
	d := &disk{host: s.host, log: s.log, dir: dir, stopPrefetch: func() {}}
	d.fs = newLazyFS(filepath.Join(dir, "db"), s.snapshots, func() context.Context { return *s.reads.Load() }, d.breaks)
	if err = d.fs.restore(from); err == nil {
		err = d.open()
	}
	if err != nil {
		d.close()
		return nil, fault.Mark(fault.Outage, fmt.Errorf("open the store: %w", err))
	}
	d.size = from.size()
	return d, nil
}

func (d *disk) open() (err error) {
	d.options = &pebble.Options{
		FS: d.fs, Cache: d.host.blocks, FileCache: d.host.files, FormatMajorVersion: pebbleFormat,
		DisableWAL: true, MemTableSize: 64 << 10, Logger: pebbleLogger{d.log},
		// Statistics and compactions read whole files, which must not be done a block at a time from S3.
		DisableTableStats: true, DisableAutomaticCompactions: !d.fs.filled(),
		// Few and late compactions keep a snapshot's upload near the size of what changed.
		L0CompactionThreshold: 16, L0StopWritesThreshold: 1000, LBaseMaxBytes: 16 << 20,
		// Each snapshot carries a copy of it.
		MaxManifestFileSize: 128 << 10,
		EventListener: &pebble.EventListener{
			BackgroundError: d.breaks,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { d.breaks(d.fs.corrupt(info.Path)) },
		},
	}
	d.options.Levels[0].FilterPolicy = bloom.FilterPolicy(filterBits)
	// An index in one block is read once for any number of keys.
	d.options.Levels[0].IndexBlockSize = 256 << 10
	d.options.Experimental.ReadSamplingMultiplier = -1
	d.options.EnsureDefaults()
	d.db, err = pebble.Open(d.fs.dir, d.options)
	return err
}

// breaks records that the database can no longer be trusted. The first cause stands.
func (d *disk) breaks(err error) { d.broken.CompareAndSwap(nil, &err) }

func (d *disk) damage() error {
	if err := d.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// failed marks an error of the disk or of S3, which is never a record's fault.
func (d *disk) failed(err error) error {
	if err == nil {
		return nil
	}
	if damage := d.damage(); damage != nil {
		err = damage
	}
	if errors.Is(err, syscall.ENOSPC) {
		return fault.Haltf("%w: the disk filled up before the %d MB that WADI_DISK_MB promises: raise the function's ephemeral storage, or keep other files out of it", ErrNoRoom, d.host.limits.DiskBytes>>20)
	}
	return fault.Mark(fault.Outage, fmt.Errorf("the store failed: %w", err))
}

func (d *disk) rest() {
	d.stopPrefetch()
	for _, reused := range []*pebble.Iterator{d.lookup, d.ranges} {
		if reused != nil {
			_ = reused.Close() // Its errors were reported as they happened.
		}
	}
	d.lookup, d.ranges = nil, nil
}

func (d *disk) close() {
	d.fs.close()
	d.rest()
	var err error
	if d.db != nil {
		err = d.db.Close()
	}
	if err = errors.Join(err, os.RemoveAll(d.dir)); err != nil {
		d.log.Warn("closing a store", "error", err)
	}
}

func (d *disk) needsTending() bool {
	return d.damage() != nil || (d.options.DisableAutomaticCompactions && d.fs.filled())
}

// tend reopens the database with compactions on, once all of it is local.
func (d *disk) tend() error {
	if err := d.damage(); err != nil || !d.needsTending() {
		return d.failed(err)
	}
	d.rest()
	err := d.db.Close()
	if d.db = nil; err == nil {
		err = d.open()
	}
	if err != nil {
		d.breaks(err)
	}
	return d.failed(err)
}

func (d *disk) working() bool {
	return d.damage() == nil && (d.fs.filling() || d.db.Metrics().Compact.NumInProgress > 0)
}

// A pebbleCheckpoint is a folder of hard links to one version of the database.
type pebbleCheckpoint struct {
	dir       string
	fs        *lazyFS
	positions []position
}

func (d *disk) checkpoint() (*pebbleCheckpoint, error) {
	c := &pebbleCheckpoint{dir: filepath.Join(d.dir, "checkpoint"), fs: d.fs}
	return c, d.failed(d.db.Checkpoint(c.dir))
}

func (c *pebbleCheckpoint) remove() { _ = os.RemoveAll(c.dir) } // If it stays, the next checkpoint says so.

type pebbleLogger struct{ log *slog.Logger }

func (pebbleLogger) Infof(string, ...any) {}

// Errorf leaves out the arguments, which may hold keys.
func (l pebbleLogger) Errorf(format string, _ ...any) { l.log.Warn("pebble", "message", format) }

func (pebbleLogger) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("pebble: "+format, args...))
}

package state

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/wadi-streams/wadi/internal/kafka"
)

// tableSize is about the most that one ingested file holds.
const tableSize = 16 << 20

// A run is one store's entries, which write sorts.
type run struct {
	changelog kafka.TopicID
	entries   []*entry
	// timed puts each entry's time before its value.
	timed bool
}

func (d *disk) write(runs []run) error {
	d.rest()
	var paths []string
	var added int64
	defer func() {
		for _, path := range paths {
			_ = os.Remove(path) // Ingest has moved it, if all went well.
		}
	}()
	for _, r := range runs {
		sortByKey(r.entries, func(e *entry) string { return e.key })
		for len(r.entries) > 0 {
			path := filepath.Join(d.dir, fmt.Sprintf("in-%d.sst", len(paths)))
			paths = append(paths, path)
			size, err := d.writeTable(path, &r)
			if err != nil {
				return d.failed(err)
			}
			added += size
			if err := d.host.checkDisk(d.measure() - d.size + added); err != nil {
				return err
			}
		}
	}
	if len(paths) == 0 {
		return nil
	}
	if err := d.db.Ingest(context.Background(), paths); err != nil {
		return d.failed(err)
	}
	d.size = d.measure()
	return nil
}

func (d *disk) measure() int64 { return d.db.Metrics().Total().TablesSize }

// writeTable moves entries from the front of r into a file.
func (d *disk) writeTable(path string, r *run) (size int64, err error) {
	file, err := d.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return 0, err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
	var packed []byte
	for raw := 0; len(r.entries) > 0 && raw < tableSize && err == nil; r.entries = r.entries[1:] {
		e := r.entries[0]
		d.key = append(prefixed(d.key[:0], r.changelog, nil), e.key...)
		switch {
		case e.value == nil:
			err = table.Delete(d.key)
		case r.timed:
			packed = append(binary.BigEndian.AppendUint64(packed[:0], uint64(e.time)), e.value...)
			err = table.Set(d.key, packed)
		default:
			err = table.Set(d.key, e.value)
		}
		raw += len(d.key) + len(e.value)
	}
	if err = errors.Join(err, table.Close()); err != nil {
		return 0, err
	}
	written, err := table.Metadata()
	if err != nil {
		return 0, err
	}
	return int64(written.Size), nil
}

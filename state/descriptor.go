package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
)

const (
	descriptorVersion  = 1
	maxDescriptorBytes = 64 << 20
	maxTableBytes      = 4 << 30
)

// A descriptor is a snapshot, but for its tables. It is stored as gzipped JSON, whose checksum guards it.
type descriptor struct {
	Version   int        `json:"version"`
	Taken     time.Time  `json:"taken"`
	Positions []position `json:"positions"`
	// Files holds Pebble's own metadata by file name.
	Files  map[string][]byte `json:"files"`
	Tables []table           `json:"tables"`

	key string
}

// A table is one immutable Pebble file, and the object that holds it.
type table struct {
	File     string `json:"file"`
	Object   string `json:"object"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"crc32c"`
}

var (
	errDamagedDescriptor = errors.New("the descriptor is damaged")
	plainName            = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]*$`)
)

func (d *descriptor) encode() ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	err := errors.Join(json.NewEncoder(zipped).Encode(d), zipped.Close())
	return out.Bytes(), err
}

func parseDescriptor(data []byte) (*descriptor, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(zipped, maxDescriptorBytes))
	}
	var head struct{ Version int }
	if err == nil {
		err = json.Unmarshal(data, &head)
	}
	if err == nil && head.Version != descriptorVersion {
		return nil, fmt.Errorf("the snapshot has format version %d, and this release reads version %d", head.Version, descriptorVersion)
	}
	d := &descriptor{}
	if err == nil {
		err = json.Unmarshal(data, d)
	}
	if err == nil {
		err = d.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamagedDescriptor, err)
	}
	return d, nil
}

func (d *descriptor) check() error {
	if len(d.Files) == 0 || slices.ContainsFunc(d.Positions, func(at position) bool { return at.Offset < notBegun }) {
		return errors.New("it lacks Pebble's files or the changelog offsets")
	}
	for name := range d.Files {
		if !plainName.MatchString(name) {
			return fmt.Errorf("%q is no file name", name)
		}
	}
	for _, t := range d.Tables {
		if !plainName.MatchString(t.File) || !plainName.MatchString(t.Object) || t.Size <= 0 || t.Size > maxTableBytes {
			return fmt.Errorf("table %q has an impossible name or size", t.File)
		}
	}
	return nil
}

// isAheadOf reports whether the snapshot holds the same stores as another, and more of their changelogs.
func (d *descriptor) isAheadOf(other *descriptor) bool {
	var lead int64
	return slices.EqualFunc(d.Positions, other.Positions, func(a, b position) bool {
		lead += a.Offset - b.Offset
		return a.Changelog == b.Changelog && a.Layout == b.Layout
	}) && lead > 0
}

// size is 0 for a nil descriptor.
func (d *descriptor) size() (total int64) {
	if d != nil {
		for _, t := range d.Tables {
			total += t.Size
		}
	}
	return total
}

// positionsOf returns where the snapshot leaves each store. It may lack stores added since it was taken.
func (d *descriptor) positionsOf(stores []*Store) ([]position, error) {
	positions := make([]position, len(stores))
	for i, store := range stores {
		positions[i] = store.notBegun()
	}
	for _, at := range d.Positions {
		i := indexOf(stores, at.Changelog)
		if i < 0 && stores[0].state.host.readOnly {
			continue // A replica has one of its task's stores.
		}
		if i < 0 && at.Form != "" {
			continue // It is a global table that the stage has given up, or whose topic was re-created.
		}
		if i < 0 {
			return nil, fmt.Errorf("it holds the changelog with topic id %v, which the stage no longer has", at.Changelog)
		}
		if at.Form != stores[i].Form {
			continue
		}
		if at.Layout != stores[i].Layout {
			return nil, fmt.Errorf("store %q was of another kind then", stores[i].Name)
		}
		positions[i] = at
	}
	return positions, nil
}

func indexOf(stores []*Store, changelog kafka.TopicID) int {
	return slices.IndexFunc(stores, func(s *Store) bool { return s.Changelog == changelog })
}

func checksumFile(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err = io.Copy(sum, file)
	return sum.Sum32(), errors.Join(err, file.Close())
}

package state

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/async"
)

// prefetchers returns how many keys all of a host's tasks look up in S3 at once. Each lookup holds a deep stack and some blocks.
func (l Limits) prefetchers() int64 { return min(max(l.MemoryBytes>>22, 16), 256) }

// Lazy reports whether reads may still have to wait for S3.
func (s *State) Lazy() bool { return s.disk != nil && !s.disk.fs.filled() }

// Prefetch fetches, in the background, the blocks that hold these keys in any store.
// Each key need be valid only until the next.
func (s *State) Prefetch(keys iter.Seq[[]byte]) {
	var onDisk []Spec
	for _, store := range s.Stores {
		if !store.whole && store.Layout.KeySuffix() == 0 {
			onDisk = append(onDisk, store.Spec)
		}
	}
	if len(onDisk) > 0 {
		s.disk.prefetch(onDisk, keys)
	}
}

// prefetch replaces any earlier prefetch, whose records have been processed by now.
func (d *disk) prefetch(stores []Spec, keys iter.Seq[[]byte]) {
	d.stopPrefetch()
	d.stopPrefetch = async.Start(context.Background(), func(ctx context.Context) {
		var lookups errgroup.Group
		for key := range keys {
			if ctx.Err() != nil || d.fs.filled() {
				break
			}
			for _, store := range stores {
				key := prefixed(nil, store.Changelog, key)
				select {
				case d.host.prefetching <- struct{}{}:
				case <-ctx.Done():
					continue
				}
				lookups.Go(func() error {
					defer func() { <-d.host.prefetching }()
					lookup, err := d.newLookup()
					if err == nil {
						lookup.SeekPrefixGE(key)
						err = lookup.Close()
					}
					return err
				})
			}
		}
		_ = lookups.Wait() // The handler's own read will meet any error.
	})
}

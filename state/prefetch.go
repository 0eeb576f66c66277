package state

import (
	"iter"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// prefetchers is how many keys are looked up in S3 at once.
const prefetchers = 64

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
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		var lookups errgroup.Group
		lookups.SetLimit(prefetchers)
		for key := range keys {
			if stopped.Load() || d.fs.filled() {
				break
			}
			for _, store := range stores {
				key := prefixed(nil, store.Changelog, key)
				lookups.Go(func() error {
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
	d.stopPrefetch = func() {
		stopped.Store(true)
		running.Wait()
	}
}

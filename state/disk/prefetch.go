package disk

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// Prefetch fetches, in the background, the blocks that hold these keys in some stores. Each key need be valid only until the next.
// It replaces any earlier prefetch, whose records have been processed by now.
func (d *DB) Prefetch(changelogs []kafka.TopicID, keys iter.Seq[[]byte]) {
	d.stopPrefetch()
	d.stopPrefetch = async.Start(context.Background(), func(ctx context.Context) {
		var lookups errgroup.Group
		for key := range keys {
			if ctx.Err() != nil || d.FS.Filled() {
				break
			}
			for _, changelog := range changelogs {
				key := prefixed(nil, changelog, key)
				select {
				case d.shared.prefetching <- struct{}{}:
				case <-ctx.Done():
					continue
				}
				lookups.Go(func() error {
					defer func() { <-d.shared.prefetching }()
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

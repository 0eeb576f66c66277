package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// An invocation can say nothing until it ends. One that takes long keeps a note of
// its progress in the bucket, in a folder whose name no stage can have.
const notesFolder = "/!notes/"

const (
	// noteEvery is also how long the work must last to get a note at all.
	noteEvery = time.Second
	// noteLife is when a note is taken to be that of a sandbox that died.
	noteLife = 10 * time.Second
)

// KeepNote writes what progress returns, every second, until stop is called.
// A failure only slows it down, as only people read notes. A nil bucket keeps none.
func KeepNote[T any](b *Bucket, app, name string, progress func() T) (stop func()) {
	if b == nil {
		return func() {}
	}
	key := app + notesFolder + name
	stopped := make(chan struct{})
	var keeper sync.WaitGroup
	keeper.Go(func() {
		briefly := func(call func(context.Context) error) error {
			ctx, cancel := context.WithTimeout(context.Background(), noteEvery/2)
			defer cancel()
			return call(ctx)
		}
		for pause, written := noteEvery, false; ; {
			select {
			case <-time.After(pause):
				data, _ := json.Marshal(progress())
				if err := briefly(func(ctx context.Context) error { return b.put(ctx, key, bytes.NewReader(data)) }); err != nil {
					pause = min(4*pause, time.Minute)
				} else {
					pause, written = noteEvery, true
				}
			case <-stopped:
				if written {
					_ = briefly(func(ctx context.Context) error { return b.delete(ctx, []string{key}) })
				}
				return
			}
		}
	})
	return func() {
		close(stopped)
		keeper.Wait()
	}
}

// Notes returns the live notes whose names start with prefix, by the rest of their names.
// It leaves out what it cannot read at once.
func Notes[T any](ctx context.Context, b *Bucket, app, prefix string) map[string]T {
	if b == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	prefix = app + notesFolder + prefix
	listed, _ := b.list(ctx, prefix)
	notes := map[string]T{}
	var mu sync.Mutex
	var reads errgroup.Group
	for _, o := range listed {
		if time.Since(o.modified) > noteLife {
			continue
		}
		reads.Go(func() error {
			var note T
			data, err := b.get(ctx, o.key, 0, 0)
			if err == nil && json.Unmarshal(data, &note) == nil {
				mu.Lock()
				defer mu.Unlock()
				notes[strings.TrimPrefix(o.key, prefix)] = note
			}
			return err
		})
	}
	_ = reads.Wait() // A note goes when its work ends.
	return notes
}

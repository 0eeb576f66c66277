package dev

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/wadi-streams/wadi/internal/async"
)

// quietTime ends a burst of saves.
const quietTime = 150 * time.Millisecond

// A watcher tells when an app's sources change. It watches their folders, as many editors save by replacing the file.
type watcher struct {
	events  *fsnotify.Watcher
	sources atomic.Pointer[sources]
	changed async.Signal
}

func newWatcher() (*watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	w := &watcher{events: events, changed: async.NewSignal()}
	w.sources.Store(&sources{})
	go func() {
		for event := range events.Events {
			if event.Op != fsnotify.Chmod && w.sources.Load().affectedBy(event.Name) {
				w.changed.Raise()
			}
		}
	}()
	go func() {
		for range events.Errors {
			w.changed.Raise() // Events were lost.
		}
	}()
	return w, nil
}

// follow watches what the app in dir is made of now. Call it before each build, so that no save falls between the two.
func (w *watcher) follow(ctx context.Context, dir string) error {
	listed, err := listSources(ctx, dir)
	if err != nil {
		return nil // The build will say what is wrong, and the earlier watches stand.
	}
	w.sources.Store(listed)
	for folder := range listed.folders {
		// A folder that is missing will appear in its nearest parent.
		for err = w.events.Add(folder); errors.Is(err, fs.ErrNotExist); err = w.events.Add(folder) {
			folder = filepath.Dir(folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// await returns true once something has changed and the changes have stopped, and false when ctx ends.
func (w *watcher) await(ctx context.Context) bool {
	var quiet <-chan time.Time
	for {
		select {
		case <-w.changed:
			quiet = time.After(quietTime)
		case <-quiet:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// pending reports whether something has changed since await returned.
func (w *watcher) pending() bool { return len(w.changed) > 0 }

func (w *watcher) close() { w.events.Close() }

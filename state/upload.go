package state

import (
	"context"
	"time"
)

// An upload is a snapshot on its way to S3. It outlives a lease that ends early.
type upload struct {
	cancel context.CancelFunc
	done   chan struct{}
	// covers is the tail that it holds.
	covers int64
	err    error
}

// Snapshot starts a snapshot in the background, unless one is under way or
// nothing has changed. Nothing may be uncommitted.
func (s *State) Snapshot() error {
	if s.snapshots == nil || s.host.readOnly || s.standby || s.Uploading() || s.tail == 0 {
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	checkpoint, err := s.disk.Checkpoint()
	if err != nil {
		return err
	}
	for _, store := range s.Stores {
		checkpoint.Positions = append(checkpoint.Positions, store.saved)
	}
	ctx, cancel := context.WithCancel(context.Background())
	u := &upload{cancel: cancel, done: make(chan struct{}), covers: s.tail}
	s.upload = u
	go func() {
		defer close(u.done)
		defer cancel()
		defer checkpoint.Remove()
		u.err = s.snapshots.Save(ctx, checkpoint, s.host.grace())
		if u.err != nil && ctx.Err() == nil {
			s.log.Warn("snapshot failed; the changelog still holds everything", "error", u.err)
		}
	}()
	return nil
}

// Uploading reports whether a snapshot is under way.
func (s *State) Uploading() bool {
	if s.upload == nil {
		return false
	}
	select {
	case <-s.upload.done:
	default:
		return true
	}
	if s.snapshotAt = time.Now(); s.upload.err == nil {
		s.tail -= s.upload.covers
	} else {
		s.snapshotAt = s.snapshotAt.Add(snapshotRetry)
	}
	s.upload = nil
	return false
}

// AwaitUpload returns when no snapshot is under way, or ctx ends.
func (s *State) AwaitUpload(ctx context.Context) {
	if s.upload != nil {
		select {
		case <-s.upload.done:
		case <-ctx.Done():
		}
	}
}

func (s *State) stopUpload() {
	if s.upload != nil {
		s.upload.cancel()
		<-s.upload.done
		s.upload = nil
	}
}

// SnapshotTaken returns the time of the newest snapshot that the state has read or written, or zero.
func (s *State) SnapshotTaken() time.Time {
	if s.snapshots == nil {
		return time.Time{}
	}
	return s.snapshots.Newest()
}

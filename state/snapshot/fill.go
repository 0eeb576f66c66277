package snapshot

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/async"
)

// Filled reports whether every table is local.
func (fs *FS) Filled() bool { return fs.unfilled.Load() == 0 }

// Filling is false while S3 fails, so that nobody waits for it.
func (fs *FS) Filling() bool { return !fs.Filled() && !fs.stalled.Load() }

func (fs *FS) fill(ctx context.Context, tables []*remoteTable) {
	for {
		fills, attempt := errgroup.WithContext(ctx)
		fills.SetLimit(fillers)
		for _, t := range tables {
			fills.Go(func() error { return fs.complete(attempt, t) })
		}
		err := fills.Wait()
		if err == nil {
			return
		}
		fs.stalled.Store(true)
		if _, lost := errors.AsType[*LostObject](err); lost {
			return
		}
		if !async.Sleep(ctx, time.Second) {
			return
		}
		fs.stalled.Store(false)
	}
}

// complete fetches the rest of a table, and checks all of it.
func (fs *FS) complete(ctx context.Context, t *remoteTable) error {
	if t.complete.Load() {
		return nil
	}
	for from := int64(0); from < t.Size; from += fillSize {
		if err := fs.fetch(ctx, t, from, from+fillSize); err != nil {
			return err
		}
	}
	sum, err := checksumFile(t.path)
	if t.complete.Load() {
		return nil // It may have been excised meanwhile, with its holes.
	}
	if err == nil && sum != t.Checksum {
		err = &LostObject{t.Object, "damaged"}
		fs.breaks(err)
	}
	if err == nil {
		fs.finish(t)
	}
	return err
}

// finish notes that nothing more of a table need be fetched.
func (fs *FS) finish(t *remoteTable) {
	if !t.complete.Swap(true) {
		fs.unfilled.Add(-1)
	}
}

// fetch makes a range of a table local.
func (fs *FS) fetch(ctx context.Context, t *remoteTable, from, to int64) error {
	first, end := from/blockSize, (min(to, t.Size)+blockSize-1)/blockSize
	for first < end && t.have[first].Load() {
		first++
	}
	for first < end && t.have[end-1].Load() {
		end--
	}
	if first >= end || t.complete.Load() {
		return nil
	}
	fetched := t.fetches.DoChan(strconv.FormatInt(first<<32|end, 36), func() (any, error) {
		return nil, fs.download(ctx, t, first, end)
	})
	select {
	case result := <-fetched:
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (fs *FS) download(ctx context.Context, t *remoteTable, first, end int64) error {
	data, err := fs.folder.readTable(ctx, t.table, first*blockSize, min(end*blockSize, t.Size))
	if _, lost := errors.AsType[*LostObject](err); lost {
		fs.breaks(err)
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(t.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, first*blockSize)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	for i := first; i < end; i++ {
		t.have[i].Store(true)
	}
	return nil
}

// readAhead returns how much to fetch beyond a read. With no fill behind it, a scan would
// cost a round trip a block, so a read that runs off the end of local blocks fetches as many again.
func (t *remoteTable) readAhead(from, to int64) int64 {
	last := (min(to, t.Size) - 1) / blockSize
	if from >= t.Size || last < 0 || t.have[last].Load() {
		return 0
	}
	var local int64
	for local < min(last, fillSize/blockSize) && t.have[last-local-1].Load() {
		local++
	}
	return local * blockSize
}

package dev

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A folder holds the embedded Kafka's and S3's data, for one wadi dev at a time.
type folder struct {
	dir  string
	lock *os.File
}

func openFolder(dir string) (f *folder, err error) {
	f = &folder{dir: dir}
	if err = os.MkdirAll(dir, 0o700); err == nil {
		f.lock, err = os.OpenFile(f.path("lock"), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("--data takes a folder that can be written: %w", err)
	}
	if err = syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another wadi dev is using %s: stop it, or give --data another folder", dir)
	} else if _, missing := os.Stat(f.path("busy")); missing == nil {
		// Only earlier releases leave this mark. They kept no record from which to finish a commit.
		err = fmt.Errorf("an earlier release of wadi dev was killed in mid-work on %s, and left too little to recover from: "+
			"give --data a new folder, or delete %s to go on with state that may be wrong", dir, f.path("busy"))
	}
	if err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// shown returns how far earlier runs showed the outputs.
func (f *folder) shown() (positions, error) {
	next := positions{}
	data, err := os.ReadFile(f.path("shown.json"))
	if err == nil {
		err = json.Unmarshal(data, &next)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is damaged (%w): delete it, and every output is shown again", f.path("shown.json"), err)
	}
	return next, nil
}

func (f *folder) saveShown(next positions) error {
	data, _ := json.Marshal(next) // Plain data cannot fail.
	if err := os.WriteFile(f.path("shown.new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(f.path("shown.new"), f.path("shown.json"))
}

func (f *folder) close() { f.lock.Close() }

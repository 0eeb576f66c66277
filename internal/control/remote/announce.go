package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// announcements returns the user's own folder of running apps. Each holds a lock on its
// file, so that one that was killed is not taken for whatever has its port now.
func announcements() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "wadi", "running"), err
}

// Announce lets this user's other processes find the app, until withdraw is called or this one ends.
func (l Local) Announce() (withdraw func() error, err error) {
	dir, err := announcements()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	var file *os.File
	if err == nil {
		file, err = os.CreateTemp(dir, "*.json") // Only its owner can read it.
	}
	if err != nil {
		return nil, fmt.Errorf("announce the app to the wadi command: %w", err)
	}
	withdraw = func() error { return errors.Join(os.Remove(file.Name()), file.Close()) }
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err == nil {
		err = json.NewEncoder(file).Encode(l)
	}
	if err != nil {
		return nil, errors.Join(err, withdraw())
	}
	return withdraw, nil
}

// Running returns the apps that this user's processes have announced.
func Running() (apps []Local) {
	dir, err := announcements()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir) // Without the folder there are none.
	for _, entry := range entries {
		if app, alive := readAnnouncement(filepath.Join(dir, entry.Name())); alive {
			apps = append(apps, app)
		}
	}
	return apps
}

func readAnnouncement(path string) (app Local, alive bool) {
	file, err := os.Open(path)
	if err != nil {
		return app, false
	}
	defer file.Close()
	if json.NewDecoder(file).Decode(&app) != nil {
		return app, false // It is being written.
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		_ = os.Remove(path) // Another command may have been quicker.
		return app, false
	}
	return app, true
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// finishProfile has the function that is being profiled write its file out, before it is killed.
// That keeps its process id beside the profile until it has done so.
func finishProfile(path, function string) error {
	text, err := os.ReadFile(path + ".pid")
	if path == "" || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return err
	}
	defer os.Remove(path + ".pid")
	// The file may be left from a sandbox that is gone, and its id be another process's by now.
	if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); program != function {
		return errors.New("the function that was being profiled is gone")
	}
	if err := syscall.Kill(pid, syscall.SIGUSR1); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return until(ctx, "the profile", func() bool {
		_ = syscall.Kill(pid, syscall.SIGCONT) // A sandbox is frozen between invocations.
		_, err := os.Stat(path + ".pid")
		return err != nil
	})
}

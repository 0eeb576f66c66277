package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// releasedCommit is the last release in which each task had a transactional id of its own.
const releasedCommit = "41d815c"

// buildReleased returns the folder of that release's programs. Its place is fixed, so that Go's cache serves the next run.
var buildReleased = sync.OnceValues(func() (string, error) {
	const script = `set -eu
		mkdir -p "$2"
		git archive --output "$2.tar" "$1"
		tar -x -f "$2.tar" -C "$2"
		GOWORK=off go build -C "$2" -buildvcs=false -ldflags '-s -w' -o bin/ ./examples/count ./cmd/wadi ./cmd/wadi-coordinator`
	const root, folder = "../..", ".build/released"
	cmd := exec.Command("sh", "-c", script, "sh", releasedCommit, folder)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w: %s", releasedCommit, err, output)
	}
	return filepath.Abs(filepath.Join(root, folder, "bin"))
})

// released returns the path of one of that release's programs.
func released(t *testing.T, program string) string {
	if os.Getenv("WADI_TEST_UPGRADE") == "" {
		t.Skip("builds an earlier release: run make test-upgrade")
	}
	if output, err := exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("this checkout lacks commit %s, the release to upgrade from: clone the whole history (%v: %s)", releasedCommit, err, bytes.TrimSpace(output))
	}
	return filepath.Join(must(buildReleased())(t), program)
}

// releasedCommand is like command, for one of that release's programs.
func (w *world) releasedCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), released(w.t, program), args...)
	cmd.Env = append(w.Environ(), "AWS_ENDPOINT_URL="+w.variable("WADI_S3_ENDPOINT"))
	return cmd
}

// startReleasedCoordinator returns its log, and what stops it as ECS does.
func (w *world) startReleasedCoordinator() (log *logbook, stop func()) {
	log, _ = w.logbook()
	cmd := w.releasedCommand("wadi-coordinator", "--lease-time", "1s")
	cmd.Stderr = log
	check(w.t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // The end of the test may have killed it.
		_ = cmd.Wait()
	})
	w.t.Cleanup(stop)
	return log, stop
}

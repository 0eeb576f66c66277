package dev

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
)

// goCommand runs the go tool within dir's own module.
func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append([]string{"CGO_ENABLED=0"}, cmd.Environ()...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// importPath is the line that go build -v prints for each package that it compiles.
var importPath = regexp.MustCompile(`^[\w./~+-]+$`)

// build compiles the main package in dir, and keeps all that it writes under work.
func build(ctx context.Context, dir, work string, console *console) (binary string, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder: name the one that holds the app's main package", dir)
	}
	var compiled atomic.Int32
	defer console.progress(func() string { return fmt.Sprintf("building; packages compiled: %d", compiled.Load()) })()

	binary = filepath.Join(work, "bootstrap")
	cmd := goCommand(ctx, dir, "build", "-v", "-buildvcs=false", "-o", binary, ".")
	cmd.Env = append(cmd.Env, "GOTMPDIR="+work)
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("the go command is not on the PATH: install Go, which builds the app")
	} else if err != nil {
		return "", err
	}
	var complaint []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if importPath.Match(lines.Bytes()) {
			compiled.Add(1)
		} else {
			complaint = append(complaint, lines.Text())
		}
	}
	if err := cmd.Wait(); err != nil {
		return "", fmt.Errorf("%s does not build (%w):\n%s", dir, err, strings.Join(complaint, "\n"))
	}
	if _, err := exec.LookPath(binary); err != nil {
		return "", fmt.Errorf("%s is not a main package: name the folder whose main calls function.Start", dir)
	}
	return binary, nil
}

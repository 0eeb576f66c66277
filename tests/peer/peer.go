// Package peer builds and runs the Maven project in this folder: Apache Kafka's broker and
// tools, and the Kafka Streams side of the benchmarks.
package peer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

// JVM says how to run Java. The zero value runs the java on the PATH.
type JVM struct {
	Prefix []string // a command to run it under, such as taskset -c 0
	Java   string   // the path of another java
	Flags  []string
}

// Command returns a command that runs a main class, having built the project if it is stale.
// The process is killed when ctx ends, and cannot outlive this one.
func (j JVM) Command(ctx context.Context, class string, args ...string) (*exec.Cmd, error) {
	if j.Java == "" {
		j.Java = "java"
	}
	if _, err := exec.LookPath(j.Java); err != nil {
		return nil, fmt.Errorf("real Kafka needs a JDK, 17 or newer (apt-get install default-jdk-headless, or brew install openjdk): %w", err)
	}
	_, thisFile, _, _ := runtime.Caller(0)
	classpath, err := Build(ctx, filepath.Dir(thisFile))
	if err != nil {
		return nil, err
	}
	argv := slices.Concat(j.Prefix, []string{j.Java, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}, j.Flags,
		[]string{"-cp", classpath, "wadi.peer.Tethered", class}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// Ctrl-C goes to this process alone, which then stops its children in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The JVM halts when this pipe closes, which cmd does only once the JVM has exited.
	_, err = cmd.StdinPipe()
	return cmd, err
}

// Build brings the Maven project in a folder up to date with its sources, and returns its class path.
func Build(ctx context.Context, dir string) (string, error) {
	target := filepath.Join(dir, "target")
	classpath := filepath.Join(target, "classes") + ":" + filepath.Join(target, "lib", "*")

	// Test packages run side by side, and only one may build.
	lock, err := os.Open(dir)
	if err != nil {
		return "", fmt.Errorf("find the Maven project (run from a checkout, without -trimpath): %w", err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}

	sum, err := hashSources(os.DirFS(dir))
	if err != nil {
		return "", err
	}
	stamp := filepath.Join(target, "built-"+sum)
	if _, err := os.Stat(stamp); err == nil {
		return classpath, nil
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return "", fmt.Errorf("the jars are fetched by Maven (apt-get install maven, or brew install maven): %w", err)
	}
	// Jars of an earlier Kafka version must not stay on the class path.
	if err := os.RemoveAll(target); err != nil {
		return "", err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "compile", "dependency:copy-dependencies")
	mvn.Dir = dir
	if out, err := mvn.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s with Maven: %w\n%s", dir, err, out)
	}
	return classpath, os.WriteFile(stamp, nil, 0o600)
}

// hashSources reads what Maven will, so that programs compiled at different times agree on one build.
func hashSources(project fs.FS) (string, error) {
	hash := sha256.New()
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(project, path)
		fmt.Fprintf(hash, "%s %q\n", path, content)
		return err
	}
	err := errors.Join(fs.WalkDir(project, "pom.xml", add), fs.WalkDir(project, "src", add))
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

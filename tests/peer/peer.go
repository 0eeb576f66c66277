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
	// Kafka, if set, is the release whose broker takes the place of the project's own jars.
	Kafka string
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
	classpath, err := j.classpath(ctx)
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

func (j JVM) classpath(ctx context.Context) (string, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	dir := filepath.Dir(thisFile)
	own, err := Build(ctx, dir)
	if err != nil || j.Kafka == "" {
		return own, err
	}
	release := filepath.Join(dir, "release")
	target := filepath.Join(release, "target", j.Kafka)
	err = maven(ctx, release, target, []string{"pom.xml"}, "-Dkafka.version="+j.Kafka)
	return classesAndJars(filepath.Join(dir, "target"), target), err
}

// Build brings the Maven project in a folder up to date with its sources, and returns its class path.
func Build(ctx context.Context, dir string) (string, error) {
	target := filepath.Join(dir, "target")
	err := maven(ctx, dir, target, []string{"pom.xml", "src"}, "compile")
	return classesAndJars(target, target), err
}

func classesAndJars(classesTarget, jarsTarget string) string {
	return filepath.Join(classesTarget, "classes") + ":" + filepath.Join(jarsTarget, "lib", "*")
}

// maven runs Maven in dir and copies the project's jars, unless target was built from the same sources.
func maven(ctx context.Context, dir, target string, sources []string, args ...string) error {
	// Test packages run side by side, and only one may build.
	lock, err := os.Open(dir)
	if err != nil {
		return fmt.Errorf("find the Maven project (run from a checkout, without -trimpath): %w", err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", dir, err)
	}

	sum, err := hashSources(os.DirFS(dir), sources)
	if err != nil {
		return err
	}
	stamp := filepath.Join(target, "built-"+sum)
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return fmt.Errorf("the jars are fetched by Maven (apt-get install maven, or brew install maven): %w", err)
	}
	// Jars of an earlier Kafka version must not stay on the class path.
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", append(args, "--batch-mode", "--quiet", "dependency:copy-dependencies")...)
	mvn.Dir = dir
	if out, err := mvn.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s with Maven: %w\n%s", dir, err, out)
	}
	return os.WriteFile(stamp, nil, 0o600)
}

// hashSources reads what Maven will, so that programs compiled at different times agree on one build.
func hashSources(project fs.FS, sources []string) (string, error) {
	hash := sha256.New()
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(project, path)
		fmt.Fprintf(hash, "%s %q\n", path, content)
		return err
	}
	var err error
	for _, source := range sources {
		err = errors.Join(err, fs.WalkDir(project, source, add))
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

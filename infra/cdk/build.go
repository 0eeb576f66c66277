package cdk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/wadi-streams/wadi/internal/topology"
)

const coordinatorPackage = "github.com/wadi-streams/wadi/cmd/wadi-coordinator"

// programs is an app, built.
type programs struct {
	function asset
	// coordinator is empty when it comes in an image of the user's.
	coordinator asset
	topology    topology.Topology
}

// An asset is a file to upload.
type asset struct{ path, sha256 string }

// build builds both programs in the handler's module, so that they come from one release of Wadi.
// They stay in the CDK's output folder, where the go command can tell that they are up to date.
func build(outdir string, p Props) (built programs, err error) {
	if info, err := os.Stat(p.Handler); err != nil || !info.IsDir() {
		here, _ := os.Getwd()
		return built, fmt.Errorf("there is no folder %q: set Handler to that of the main package, absolute or relative to %s", p.Handler, here)
	}
	if outdir, err = buildFolder(outdir, p.Handler); err != nil {
		return built, err
	}
	compile := func(system, architecture, pkg, name string, flags ...string) (asset, error) {
		path := filepath.Join(outdir, system+"-"+architecture, name)
		cmd := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", path}, flags...), pkg)...)
		cmd.Dir, cmd.Env = p.Handler, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
		if output, err := cmd.CombinedOutput(); err != nil {
			return asset{}, fmt.Errorf("go build %s, in %s: %w\n%s", pkg, p.Handler, err, bytes.TrimSpace(output))
		}
		data, err := os.ReadFile(path)
		return asset{path, fmt.Sprintf("%x", sha256.Sum256(data))}, err
	}
	// These make the bytes depend on nothing but the source and Go's version.
	reproducible := []string{"-trimpath", "-ldflags=-s -w"}

	describer, err := compile(runtime.GOOS, runtime.GOARCH, ".", "describe.exe", "-ldflags=-s -w")
	if err != nil {
		return built, err
	}
	if built.topology, err = describe(describer.path, p); err != nil {
		return built, err
	}
	built.function, err = compile("linux", string(p.Architecture), ".", filepath.Join("function", "bootstrap"), reproducible...)
	if err != nil || p.CoordinatorImage != nil {
		return built, err
	}
	built.coordinator, err = compile("linux", string(p.Architecture), coordinatorPackage, "wadi-coordinator.bin", reproducible...)
	if err != nil {
		return built, fmt.Errorf("%w\nThe handler's module must list the coordinator: in it, run `go get -tool %s`", err, coordinatorPackage)
	}
	return built, nil
}

// buildFolder gives each handler its own folder, since the CDK reads an asset's path only once.
func buildFolder(outdir, handler string) (string, error) {
	handler, err := filepath.Abs(handler)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(handler))
	return filepath.Abs(filepath.Join(outdir, "wadi", fmt.Sprintf("%x", sum[:8])))
}

// describe runs the handler with the variables that are known at synth, and none of this machine's.
func describe(program string, p Props) (app topology.Topology, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "describe")
	cmd.Env, cmd.Stderr = []string{"WADI_APP_ID=" + p.AppID}, &complaint
	for name, value := range p.Environment {
		if !unresolved(value) {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	output, err := cmd.Output()
	app, found := topology.Described(output)
	if err != nil || !found {
		return app, fmt.Errorf("%s did not describe its app: it must be a main package that does no I/O before it calls function.Start\n%s", p.Handler, bytes.TrimSpace(complaint.Bytes()))
	}
	if err := app.CheckMapping(p.AppID, p.Topics); err != nil {
		return app, err
	}
	return app.Deployed(p.AppID, p.Topics)
}

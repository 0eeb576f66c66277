package dev

import (
	"context"
	"os"
	"path/filepath"

	"github.com/wadi-streams/wadi/internal/convert"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Topology builds the app in dir and asks it what it is, under the names that environ's settings give it.
func Topology(ctx context.Context, dir string, environ []string) (topology.Topology, error) {
	work, err := os.MkdirTemp("", "wadi-describe-")
	if err != nil {
		return topology.Topology{}, err
	}
	defer os.RemoveAll(work)
	if work, err = filepath.Abs(work); err != nil {
		return topology.Topology{}, err
	}
	binary, err := build(ctx, dir, work, newConsole(os.Stderr, false))
	if err != nil {
		return topology.Topology{}, err
	}
	app, err := convert.Start(ctx, binary, environ)
	if err != nil {
		return topology.Topology{}, err
	}
	defer app.Close()
	return app.App.Topology, nil
}

package server

import (
	"context"
	"path/filepath"

	"github.com/wadi-streams/wadi/function/internal/replica"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/lookup"
	"github.com/wadi-streams/wadi/state"
	"github.com/wadi-streams/wadi/tasks"
)

func (s *Server) lookup(ctx context.Context, request lookup.Request) (lookup.Page, error) {
	if s.Program == nil {
		return lookup.Page{}, control.Invalid.Errorf("only the app's own function has its codecs: name the app with --aws or --dev in place of --brokers or WADI_BROKERS")
	}
	if s.replicas == nil {
		limits := state.Limits{MemoryBytes: s.Settings.MemoryMB << 20, DiskBytes: s.Settings.DiskMB << 20}
		host, err := state.NewHost(filepath.Join(s.Dir, "wadi"), limits, s.bucket)
		if err != nil {
			return lookup.Page{}, err
		}
		s.replicas = replica.New(&tasks.Shared{
			Program: s.Program, Kafka: tasks.Connect(s.kafka, s.fetcher, nil), Manifest: s.manifest, Host: host, MemoryBytes: limits.MemoryBytes, Log: s.Log,
		})
	}
	return s.replicas.Read(ctx, request)
}

package server

import (
	"context"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/status"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state/snapshot"
)

func (s *Server) status(ctx context.Context, _ control.None) (status.App, error) {
	// This tells a cluster that is out of reach, with the remedy, from a part that cannot be measured.
	current, err := s.manifest.Read(ctx)
	if err != nil {
		return status.App{}, control.Unreachable.Errorf("%w (`wadi doctor` checks the function's way to the brokers)", err)
	}
	source := status.Source{App: s.Settings.App, Kafka: s.kafka, Fetcher: s.fetcher, Manifest: s.manifest}
	view, err := source.Published(ctx, current.Revision)
	if err != nil {
		return view, control.Unreachable.Errorf("%w", err)
	}
	app, _ := source.Measure(ctx, view) // Its Unmeasured has the error.
	app.Topology = topology.Topology{}

	hydrations := snapshot.Notes[*status.Hydration](ctx, s.bucket, app.ID, status.HydrationNotes)
	for i := range app.Tasks {
		task := &app.Tasks[i]
		if note := hydrations[task.String()]; note != nil && (task.Phase == status.Running || task.Phase == status.Queued) {
			task.Phase, task.Cause, task.Hydration = status.Hydrating, "", note
		}
	}
	return app, nil
}

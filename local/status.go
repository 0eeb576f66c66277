package local

import (
	"context"

	"github.com/wadi-streams/wadi/coordinator"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/status"
)

// Status returns what the active coordinator knows.
func (r *Runner) Status() coordinator.Status {
	for _, c := range r.Coordinators() {
		if status := c.Status(); status.Active {
			return status
		}
	}
	return coordinator.Status{}
}

// Measure is Status with every task, and with offsets, lag and rates from Kafka. It needs no coordinator.
func (r *Runner) Measure(ctx context.Context) (coordinator.Status, error) {
	app := r.function.App
	return status.Source{App: app, Kafka: r.client, Fetcher: r.fetcher, Manifest: manifest.NewTopic(r.client, r.fetcher, app)}.Measure(ctx, r.Status())
}

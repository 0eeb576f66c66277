package meter

import (
	"context"
	"log/slog"
	"time"

	"github.com/wadi-streams/wadi/internal/metric"
)

// metadata makes a line of JSON a document in CloudWatch's embedded metric format.
type metadata struct {
	Timestamp         int64
	CloudWatchMetrics [1]directive
}

type directive struct {
	Namespace string
	// Dimensions is one empty set.
	Dimensions [1][0]string
	Metrics    []struct{ Name string }
}

// Log writes a line in the embedded metric format at each interval, until ctx ends. Its logger must write JSON.
func (m *Meter) Log(ctx context.Context, log *slog.Logger, namespace string, every time.Duration) {
	lines := lines{namespace, map[metric.Metric]float64{}}
	for ticks := time.Tick(every); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		r, err := m.read(ctx)
		fields := lines.next(time.Now(), r)
		if err != nil {
			fields = append(fields, slog.Any("error", err))
		}
		log.LogAttrs(ctx, slog.LevelInfo, metric.LineMessage, fields...)
	}
}

type lines struct {
	namespace string
	// logged is how much of each counter earlier lines have given.
	logged map[metric.Metric]float64
}

func (l lines) next(now time.Time, r reading) (fields []slog.Attr) {
	sums := map[metric.Metric]float64{}
	for s, value := range r {
		sums[s.Metric] += value
	}
	d := directive{Namespace: l.namespace}
	for _, m := range metric.All {
		value, known := sums[m]
		if !known {
			continue
		}
		if m.Counter {
			value, l.logged[m] = max(0, value-l.logged[m]), value
		}
		fields, d.Metrics = append(fields, slog.Float64(m.Name, value)), append(d.Metrics, struct{ Name string }{m.Name})
	}
	return append(fields, slog.Any("_aws", metadata{now.UnixMilli(), [1]directive{d}}))
}

package meter

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Prometheus returns the handler of /metrics. Each scrape takes a reading.
func (m *Meter) Prometheus(app string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m, app}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

type collector struct {
	meter *Meter
	app   string
}

// Describe promises nothing, as a reading has only what is known.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	r, _ := c.meter.read(context.Background()) // The reading shows the failure.
	for s, value := range r {
		labels, kind := prometheus.Labels{"app": c.app}, prometheus.GaugeValue
		if s.ByStage {
			labels["stage"] = s.stage
		}
		if s.Counter {
			kind = prometheus.CounterValue
		}
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.PrometheusName(), s.Help, nil, labels), kind, value)
	}
}

package serve

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry *prometheus.Registry
	promauto.Factory
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &metrics{registry, promauto.With(prometheus.WrapRegistererWithPrefix("chorus_serve_", registry))}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

func (m *metrics) observeRequests(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.NewHistogramVec(prometheus.HistogramOpts{
		Name: "request_seconds", Help: "Time to answer POST /translate, by status.", Buckets: prometheus.ExponentialBuckets(0.005, 2, 14),
	}, []string{"code"}), next)
}

func (m *metrics) observeQueue(length func() int) {
	m.NewGaugeFunc(prometheus.GaugeOpts{Name: "queue_requests", Help: "Requests that are waiting or being translated."},
		func() float64 { return float64(length()) })
}

func (m *metrics) observeBatches(translate TranslateFunc) TranslateFunc {
	sizes := m.NewHistogram(prometheus.HistogramOpts{Name: "batch_lines", Help: "Lines in a batch.", Buckets: prometheus.ExponentialBuckets(1, 2, 12)})
	busy := m.NewCounter(prometheus.CounterOpts{Name: "busy_seconds_total", Help: "Time that the model has worked."})
	return func(ctx context.Context, lines []string, nBest int) ([][]string, error) {
		sizes.Observe(float64(len(lines)))
		defer func(start time.Time) { busy.Add(time.Since(start).Seconds()) }(time.Now())
		return translate(ctx, lines, nBest)
	}
}

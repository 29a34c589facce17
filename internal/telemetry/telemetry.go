// Package telemetry holds the logs, the metrics and the traces.
package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

const (
	scopeName = "github.com/kafkasidecar/kafka-sidecar"
	// A collector that is away must not use up the pod's grace period.
	flushTimeout = 2 * time.Second
)

// Telemetry is the metrics and traces of one process.
type Telemetry struct {
	log         *slog.Logger
	registry    *prometheus.Registry
	meters      *sdkmetric.MeterProvider
	processTime metric.Float64Histogram
}

// Start sets up the metrics, which are read off the status when they are
// collected. The status may be nil while the subscriptions do not exist yet.
func Start(_ context.Context, cfg *config.Config, status func() []*pb.SubscriptionStatus, log *slog.Logger) (*Telemetry, error) {
	t := &Telemetry{log: log, registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(t.registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, fmt.Errorf("set up /metrics: %w", err)
	}
	// The default limit would fold the partitions past the 2000th into one series.
	t.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(scraped), sdkmetric.WithCardinalityLimit(0))
	meter := t.meters.Meter(scopeName)
	if t.processTime, err = newProcessTime(meter); err != nil {
		return nil, err
	}
	return t, observeStatus(meter, cfg.Subscriptions, status)
}

// Metrics serves the metrics in Prometheus' format.
func (t *Telemetry) Metrics() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{ErrorLog: slog.NewLogLogger(t.log.Handler(), slog.LevelWarn)})
}

// Stop sends what is still buffered, for at most two seconds.
func (t *Telemetry) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.meters.Shutdown(ctx); err != nil {
		t.log.Warn("the last telemetry was not exported", "error", err)
	}
}

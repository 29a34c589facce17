//go:build linux

package cluster

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// It is not parallel, since it measures the whole process.
func TestCreateLeavesNothingInTheCHeap(t *testing.T) {
	// malloc gives so large a block straight back to the system.
	const size = 40 << 20
	spec := TopicSpec{Name: "orders", Config: map[string]string{"setting": strings.Repeat("x", size)}}
	consumer, err := connect.NewFactory(config.Kafka{}, slog.New(slog.DiscardHandler)).NewConsumer(group, connect.Properties{})
	bed.Must(t, err)
	admin, err := NewAdmin(consumer)
	bed.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	before := bed.ResidentBytes(t)
	err = admin.Create(ctx, spec, false)
	consumer.Close()
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
	if kept := bed.ResidentBytes(t) - before; kept > size/2 {
		t.Errorf("a setting of %d bytes left %d in use", size, kept)
	}
	runtime.KeepAlive(spec)
}

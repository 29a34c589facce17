// Package direct gives a group orders through Kafka, with no sidecar running.
package direct

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

const reachTimeout = 15 * time.Second

// SetPaused stores the order in the checkpoint topic, which it creates if need be.
func SetPaused(ctx context.Context, sub config.Subscription, paused bool, log *slog.Logger) error {
	if sub.CheckpointTopic == "" {
		return exit.Usage(errors.New("the order is kept in the checkpoint topic, but --checkpoint-topic is off"))
	}
	factory, events := connect.NewFactory(sub.Kafka, log), &fetch.Outsider{}
	member, err := fetch.NewMember(factory, sub.Group, events)
	if err != nil {
		return err
	}
	defer member.Close()
	admin, err := cluster.NewAdmin(member.Client())
	if err != nil {
		return err
	}
	reaching, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if _, err := admin.ClusterID(reaching); err != nil {
		return fmt.Errorf("reach Kafka at %s: %s", factory.Property("bootstrap.servers"), connect.Explain(events.Behind(err)))
	}
	// What the store would log comes back as the error.
	store := recovery.OpenStore(factory, admin, sub, slog.New(slog.DiscardHandler))
	defer store.Close()
	return store.SetPaused(ctx, paused)
}

package subscription

import (
	"cmp"
	"maps"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// Share is what a subscription has of its process.
type Share struct {
	Memory int64
	// Subscriptions counts those of the process, this one included.
	Subscriptions int
	// Checkpoints is nil unless other subscriptions use the same clients.
	Checkpoints *checkpoint.KafkaClients
}

func (s Share) checkpointClients(own *connect.Factory) *checkpoint.KafkaClients {
	return cmp.Or(s.Checkpoints, checkpoint.NewKafkaClients(own))
}

// kafkaSettings turns off, among many subscriptions, the metrics that a broker may ask of its
// clients (KIP-714), unless the user has said. Their histograms take most of a megabyte a subscription.
func (s Share) kafkaSettings(settings config.Kafka) config.Kafka {
	const fewSubscriptions = 10
	if s.Subscriptions > fewSubscriptions {
		properties := map[string]string{"enable.metrics.push": "false"}
		maps.Copy(properties, settings.Properties)
		settings.Properties = properties
	}
	return settings
}

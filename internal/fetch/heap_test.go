//go:build linux && !musl

package fetch_test

import (
	"log/slog"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// It is not parallel, since it measures the whole process.
func TestClosingAReaderGivesBackTheHolesInTheCHeap(t *testing.T) {
	const hole, holes = 64 << 10, 1024
	// Producers without a broker keep their records in the C heap.
	var freed, kept *kafka.Producer
	for _, producer := range []**kafka.Producer{&freed, &kept} {
		var err error
		*producer, err = kafka.NewProducer(&kafka.ConfigMap{"log_level": 0, "go.delivery.reports": false})
		must(t, err)
	}
	defer kept.Close()
	to, large := kafka.TopicPartition{Topic: &first.Topic}, make([]byte, hole)
	for range holes {
		must(t, freed.Produce(&kafka.Message{TopicPartition: to, Value: large}, nil))
		must(t, kept.Produce(&kafka.Message{TopicPartition: to, Value: large[:2048]}, nil))
	}
	freed.Close()

	log := slog.New(slog.DiscardHandler)
	reader, err := fetch.NewReader(connect.NewFactory(config.Kafka{}, log), "group", fetch.NewBudget(32<<20), 1, log)
	must(t, err)
	before := bed.ResidentBytes(t)
	reader.Close()
	if given := before - bed.ResidentBytes(t); given < hole*holes/2 {
		t.Errorf("of %d bytes that are free, %d were given back", hole*holes, given)
	}
}

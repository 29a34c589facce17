package publish_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/publish"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestAWriteThatIsAppendedAndThenLacksReplicasIsUnconfirmed(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	must(t, err)
	defer broker.Close()
	produce := []kmsg.Key{kmsg.Produce}
	broker.Fault(kfake.Fault{Keys: produce, Topic: "out", Err: kerr.NotEnoughReplicasAfterAppend, Count: 1})
	broker.Fault(kfake.Fault{Keys: produce, Topic: "out", Err: kerr.NotEnoughReplicas, Count: -1})
	properties := map[string]string{"bootstrap.servers": broker.ListenAddrs()[0], "retry.backoff.ms": "1"}
	factory := connect.NewFactory(config.Kafka{Properties: properties}, slog.New(slog.DiscardHandler))
	producer, err := publish.NewProducers(factory, 1<<20, 0).New(t.Context(), false)
	must(t, err)
	defer producer.Close()

	result := producer.Write(t.Context(), []record.Output{{Topic: "out"}})[0]

	if result.Outcome != delivery.Unconfirmed || !strings.Contains(result.Reason, "min.insync.replicas") {
		t.Errorf("the result is %+v, want it unconfirmed, with the cause", result)
	}
}

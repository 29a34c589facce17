package publish_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/publish"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATransactionNamesTheTopicThatMayBeDescribedButNotWritten(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "allowed", "forbidden"))
	must(t, err)
	defer broker.Close()
	broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.AddPartitionsToTxn}, Topic: "forbidden", Err: kerr.TopicAuthorizationFailed, Count: -1})
	factory := connect.NewFactory(config.Kafka{Properties: map[string]string{"bootstrap.servers": broker.ListenAddrs()[0]}}, slog.New(slog.DiscardHandler))
	producer, err := publish.NewProducers(factory, 1<<20, time.Minute).NewTransactional("id")
	must(t, err)
	defer producer.Close()
	must(t, producer.Init(t.Context()))

	var results []delivery.WriteResult
	for range 2 {
		must(t, producer.Begin())
		results = producer.Write(t.Context(), []record.Output{{Topic: "forbidden"}, {Topic: "allowed"}})
		must(t, producer.Abort(t.Context()))
	}
	if results[0].Outcome != delivery.TopicUnavailable || !strings.Contains(results[0].Reason, "forbidden; grant Write") || results[1].Reason != "" {
		t.Errorf("the second try's results are %+v, want only the first topic named", results)
	}

	must(t, producer.Begin())
	if result := producer.Write(t.Context(), []record.Output{{Topic: "allowed"}})[0]; result.Outcome != delivery.Written {
		t.Errorf("the other topic's result is %+v", result)
	}
	must(t, producer.Commit(t.Context()))
}

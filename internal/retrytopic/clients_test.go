package retrytopic_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/retrytopic"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A group that once ran with --exactly-once can have such a tombstone of a record that is still owed.
func TestAnAbortedTombstoneIsNotReadWhateverTheIsolationLevel(t *testing.T) {
	t.Parallel()
	p := record.Partition{Topic: "retries"}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, p.Topic))
	must(t, err)
	defer broker.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic(p.Topic), kgo.TransactionalID("former"))
	must(t, err)
	defer producer.Close()
	write := func(value []byte, end kgo.TransactionEndTry) {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Key: []byte("key"), Value: value}).FirstErr())
		must(t, producer.EndTransaction(t.Context(), end))
	}
	write([]byte("copy"), kgo.TryCommit)
	write(nil, kgo.TryAbort)

	log := slog.New(slog.DiscardHandler)
	properties := map[string]string{"bootstrap.servers": broker.ListenAddrs()[0], "isolation.level": "read_uncommitted"}
	client := retrytopic.NewClient(connect.NewFactory(config.Kafka{Properties: properties}, log), nil, "group", log)
	defer client.Close()
	queue, err := client.Start("", p, 0)
	must(t, err)
	defer queue.Stop(false)
	var records []record.Record
	for atEnd := false; !atEnd; {
		batch, err := fetch.AwaitBatchFor(t.Context(), queue, 1<<20, time.Minute)
		must(t, err)
		must(t, batch.Err)
		records, atEnd = append(records, batch.Records...), batch.AtEnd
	}
	if len(records) != 1 || string(records[0].Value) != "copy" {
		t.Errorf("read %+v", records)
	}
}

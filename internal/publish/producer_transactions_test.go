package publish_test

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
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

// calls is a log that passes on the name of each call to librdkafka's transaction manager.
type calls chan string

var called = regexp.MustCompile(`Transactional API called: (begin|commit|abort)_transaction`)

func (c calls) Write(line []byte) (int, error) {
	if m := called.FindSubmatch(line); m != nil {
		c <- string(m[1])
	}
	return len(line), nil
}

// A call that is resumed goes wrong only when the broker's answer comes in the same moment,
// so this counts the calls.
func TestASlowCommitOrAbortIsNotResumed(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	must(t, err)
	defer broker.Close()
	broker.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
		time.Sleep(700 * time.Millisecond)
		return nil, nil, false
	})
	made := make(calls, 100)
	properties := map[string]string{"bootstrap.servers": broker.ListenAddrs()[0], "debug": "eos"}
	factory := connect.NewFactory(config.Kafka{Properties: properties}, slog.New(slog.NewTextHandler(made, nil)))
	producer, err := publish.NewProducers(factory, 1<<20, time.Minute).NewTransactional("id")
	must(t, err)
	defer producer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, producer.Init(ctx))

	for _, end := range []func(context.Context) error{producer.Commit, producer.Abort} {
		must(t, producer.Begin())
		producer.Write(ctx, []record.Output{{Topic: "out"}})
		must(t, end(ctx))
	}
	must(t, producer.Begin())

	var got []string
	want := []string{"begin", "commit", "begin", "abort", "begin"}
	for range want {
		select {
		case call := <-made:
			got = append(got, call)
		case <-ctx.Done():
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the calls are %v, want %v", got, want)
	}
}

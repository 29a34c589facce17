package fetch

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const noWakeUps = ^uintptr(0)

// statsOfAConsumer returns a consumer of the topic t, which has three records, and
// a function that waits for statistics that fit.
func statsOfAConsumer(t *testing.T) (*connect.Consumer, func(what string, fits func(string) bool) string) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	check(err)
	t.Cleanup(broker.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("t"))
	check(err)
	defer producer.Close()
	check(producer.ProduceSync(t.Context(), kgo.StringRecord("ab"), kgo.StringRecord("cd"), kgo.StringRecord("ef")).FirstErr())
	settings := config.Kafka{Properties: map[string]string{"bootstrap.servers": broker.ListenAddrs()[0], "client.id": `a"b\`}}
	client, err := connect.NewFactory(settings, slog.New(slog.DiscardHandler)).NewConsumer("group",
		connect.Properties{Member: true, Fixed: kafka.ConfigMap{"statistics.interval.ms": 50, "fetch.wait.max.ms": 10}})
	check(err)
	t.Cleanup(client.Close)
	return client, func(what string, fits func(string) bool) (last string) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
			if stats, ok := client.Poll(time.Second).(*kafka.Stats); ok {
				last = stats.String()
				if fits(last) {
					return last
				}
			}
		}
		t.Fatalf("no statistics show %s; the last were %s", what, last)
		return ""
	}
}

func TestLibrdkafkasStatisticsShowWhatTheReaderNeeds(t *testing.T) {
	t.Parallel()
	client, await := statsOfAConsumer(t)
	native, err := nativeOf(client)
	if err != nil {
		t.Fatal(err)
	}
	p := record.Partition{Topic: "t"}
	queue, err := native.openQueue(p, noWakeUps, []byte{0})
	if err != nil {
		t.Fatal(err)
	}
	defer native.closeQueue(queue)
	if err := client.Assign([]kafka.TopicPartition{{Topic: &p.Topic}}); err != nil {
		t.Fatal(err)
	}
	const recordsAndEnd = 4
	text := await("three queued records", func(text string) bool {
		stats, err := parseReaderStats(text)
		broker := stats.brokers[0]
		return err == nil && stats.Records == 3 && stats.RecordBytes == 6 && stats.WireBytes > 0 &&
			broker.WireBytes > 0 && broker.Requests.Fetch > 0 && broker.RoundTrip.Count > 0 && broker.RoundTrip.Min > 0 &&
			broker.RoundTrip.Max > 0 && broker.RoundTrip.Sum > 0 &&
			stats.partitions[p] == partitionStats{State: "active", QueuedRecords: recordsAndEnd, QueuedBytes: 6, Next: 3, End: 3}
	})
	// These are rightly zero here, so their values do not show that they are there.
	for _, name := range []string{"broker", "leader_epoch", "nodeid", "throttle"} {
		if !strings.Contains(text, `"`+name+`":`) {
			t.Errorf("%s is missing", name)
		}
	}
	for _, name := range []string{"fetchq_cnt", "rxmsg_bytes", "topics"} {
		if _, err := parseReaderStats(strings.ReplaceAll(text, name, "renamed")); err == nil {
			t.Errorf("statistics without %s are taken for good", name)
		}
	}
}

// The memory bound rests on librdkafka heeding a change that it does not promise to.
func TestQueueLimitChangesWhileTheClientRuns(t *testing.T) {
	t.Parallel()
	client, await := statsOfAConsumer(t)
	native, err := nativeOf(client)
	if err != nil {
		t.Fatal(err)
	}
	queue, err := native.openQueue(record.Partition{Topic: "t"}, noWakeUps, []byte{0})
	if err != nil {
		t.Fatal(err)
	}
	defer native.closeQueue(queue)
	if err := errors.Join(client.Assign([]kafka.TopicPartition{{Topic: new("t")}}), client.SetNumber("queued.min.messages", 2)); err != nil {
		t.Fatal(err)
	}
	var fetches, unchanged int64
	await("that fetching has stopped", func(text string) bool {
		stats, _ := parseReaderStats(text)
		if unchanged++; stats.Records == 0 || stats.brokers[0].Requests.Fetch != fetches {
			fetches, unchanged = stats.brokers[0].Requests.Fetch, 0
		}
		return unchanged == 5
	})
}

func TestLibrdkafkasStatisticsShowWhatTheMemberNeeds(t *testing.T) {
	t.Parallel()
	client, await := statsOfAConsumer(t)
	await("a member that has not joined", func(text string) bool {
		stats, err := parseMemberStats(text)
		return err == nil && stats.joinState == joinNotStarted
	})
	if err := client.Subscribe("t", nil); err != nil {
		t.Fatal(err)
	}
	text := await("a member that has joined", func(text string) bool {
		stats, err := parseMemberStats(text)
		return err == nil && stats.joinState == joinSteady && stats.coordinator.Answers > 0
	})
	quoted := strings.Replace(text, `"rebalance_reason": "`, `"rebalance_reason": "the group "a\b" `, 1)
	if stats, err := parseMemberStats(quoted); quoted == text || err != nil || stats.joinState != joinSteady {
		t.Errorf("with quotes in the reason for a rebalance: %+v, %v", stats, err)
	}
	for _, name := range []string{"join_state", "GroupCoordinator", "req_timeouts"} {
		if _, err := parseMemberStats(strings.ReplaceAll(text, name, "renamed")); err == nil {
			t.Errorf("statistics without %s are taken for good", name)
		}
	}
}

func TestOnlyTheStatisticsOfAnIdleClientAreSkipped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		want                  int
		arriving, queued, lag int64
		wokenUp               bool
	}{
		"busy":     {arriving: 1},
		"not read": {queued: 1},
		"starved":  {lag: 1},
		"woken up": {wokenUp: true},
		"idle":     {want: 8},
	} {
		var filter idleFilter
		stats := readerStats{traffic: traffic{Records: 7}, partitions: map[record.Partition]partitionStats{{}: {QueuedRecords: c.queued, End: c.lag}}}
		skipped := 0
		for range 12 {
			stats.Records += c.arriving
			if filter.skips(c.wokenUp) {
				skipped++
			} else {
				filter.parsed(stats)
			}
		}
		if skipped != c.want {
			t.Errorf("%s: %d of 12 are skipped, want %d", name, skipped, c.want)
		}
	}
}

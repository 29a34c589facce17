package clusters

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// brokerWithoutTopicIDs speaks the protocol of Kafka 2.7.
func brokerWithoutTopicIDs(t *testing.T) *bed.Broker {
	t.Helper()
	if !bed.OnKafka() {
		return bed.Private(t, bed.BrokerOptions{FakeOptions: []kfake.Opt{kfake.MaxVersions(kversion.V2_7_0())}})
	}
	bed.Need(t, bed.NoTopicIDs)
	return bed.Private(t, bed.BrokerOptions{Properties: map[string]string{"inter.broker.protocol.version": "2.7"}})
}

func TestClusterWithoutTopicIDs(t *testing.T) {
	bed.Parallel(t)
	shared := brokerWithoutTopicIDs(t)
	run := func(name string, test func(*testing.T, *bed.Broker)) {
		t.Run(name, func(t *testing.T) {
			bed.Parallel(t)
			test(t, shared.For(t))
		})
	}
	for _, length := range []int64{20, 120, 200} {
		run(fmt.Sprint("recreated while stopped, ", length), func(t *testing.T, broker *bed.Broker) { recreatedWhileStopped(t, broker, length) })
		run(fmt.Sprint("recreated while running, ", length), func(t *testing.T, broker *bed.Broker) { recreatedWhileRunning(t, broker, length) })
	}
	run("recreated while running, checkpoints off", func(t *testing.T, broker *bed.Broker) {
		recreatedWhileRunning(t, broker, 200, "--checkpoint-topic", "off")
	})
	run("recreated before a record was read", recreatedBeforeARecordWasRead)
	run("one partition's finding holds for all", recreationHoldsForEveryPartition)
	run("the dead-letter topic is recreated", redriveFromARecreatedTopic)
	run("recreated, and then reset", resetAfterARecreation)
	run("peek and replay know the new ids", idsAfterARecreation)
	run("retention is no recreation", retentionIsNoRecreation)
	run("compaction is no recreation", compactionIsNoRecreation)
}

func wantDistinctIDs(t *testing.T, deliveries []bed.Delivery) {
	t.Helper()
	seen := map[string]bool{}
	for _, d := range deliveries {
		if seen[d.ID] {
			t.Fatalf("offset %d of partition %d has the id %s of an earlier record", d.Offset, d.Partition, d.ID)
		}
		seen[d.ID] = true
	}
}

func recreatedWhileStopped(t *testing.T, broker *bed.Broker, length int64) {
	feed := broker.Feed(1)
	feed.Fill(0, 120)
	before := bed.RunAcking(feed, nil)
	feed.WaitCommit(0, 120)
	if limitations := before.Status().GetLimitations(); !strings.Contains(strings.Join(limitations, "\n"), "no topic ids") {
		t.Errorf("the status does not say that the check is weaker: %q", limitations)
	}
	before.Leave()
	bed.RecreateTopic(feed, int(length))

	after := bed.RunAcking(feed, nil, "--start", "latest")
	after.App.WantOffsets(0, bed.Span(0, length)...)
	after.WantRecovery(t, "topic_recreated 120>0 lost ? replayed 0")
	feed.WaitCommit(0, length)
	after.Leave()

	// The new topic is not taken for yet another, and keeps its ids.
	feed.Fill(0, 1)
	last := bed.RunAcking(feed, nil)
	last.App.WantOffsets(0, length)
	last.WantNoRecovery(t)
	wantDistinctIDs(t, slices.Concat(before.App.Deliveries(), after.App.Deliveries(), last.App.Deliveries()))
}

func recreatedWhileRunning(t *testing.T, broker *bed.Broker, length int64, args ...string) {
	feed := broker.Feed(1)
	pod := bed.RunAcking(feed, nil, args...)
	feed.WaitCommit(0, 0)
	feed.Fill(0, 120)
	feed.WaitCommit(0, 120)
	pod.Freeze()
	bed.RecreateTopic(feed, int(length))
	bed.OutlastTopicCheck()
	pod.Thaw()

	pod.App.WantOffsets(0, slices.Concat(bed.Span(0, 120), bed.Span(0, length))...)
	if report := pod.WaitRecovery("topic_recreated"); report.OffsetsLost != nil {
		t.Errorf("the loss cannot be known, but the report is %s", bed.DescribeRecovery(report))
	}
	feed.WaitCommit(0, length)
	wantDistinctIDs(t, pod.App.Deliveries())
}

func recreatedBeforeARecordWasRead(t *testing.T, broker *bed.Broker) {
	started := broker.Feed(1)
	reset := bed.Feed{Broker: broker, Topic: started.Topic, Group: bed.Name(t, "reset")}
	started.Fill(0, 120)
	bed.ConsumeAll(started, "--start", "latest")
	bed.Command{Args: append([]string{"offsets", "reset"}, reset.Args("--to", "latest", "--execute")...)}.Start(t).WaitExit(0)
	bed.RecreateTopic(started, 200)

	for _, feed := range []bed.Feed{started, reset} {
		pod := bed.RunAcking(feed, nil, "--start", "latest")
		pod.App.WantOffsets(0, bed.Span(0, 200)...)
		pod.WantRecovery(t, "topic_recreated 120>0 lost ? replayed 0")
	}
}

// Partition 1 of the new topic has the very records of the old, so only the pod
// that reads partition 0 can tell.
func recreationHoldsForEveryPartition(t *testing.T, broker *bed.Broker) {
	feed := broker.Feed(2)
	feed.FillAll(10)
	copies := slices.DeleteFunc(broker.ReadAll(feed.Topic), func(r *kgo.Record) bool { return r.Partition != 1 })
	bed.ConsumeAll(feed)
	broker.DeleteTopic(feed.Topic)
	broker.CreateTopic(feed.Topic, 2)
	feed.Fill(0, 15)
	for _, r := range copies {
		feed.Produce(&kgo.Record{Partition: 1, Value: r.Value, Timestamp: r.Timestamp})
	}
	feed.Fill(1, 5)

	unaware := bed.RunAcking(feed, nil, "--partitions", "1")
	unaware.App.WantOffsets(1, bed.Span(10, 15)...)
	bed.RunAcking(feed, nil, "--partitions", "0").App.WantOffsets(0, bed.Span(0, 15)...)
	unaware.App.WantOffsets(1, slices.Concat(bed.Span(10, 15), bed.Span(0, 15))...)
	unaware.WaitRecovery("topic_recreated")
}

func redriveFromARecreatedTopic(t *testing.T, broker *bed.Broker) {
	feed, deadLetters := broker.Feed(1), broker.Topic(1)
	var refused sync.Map
	app := bed.Webhook(t, func(w http.ResponseWriter, r *bed.Request) {
		if _, again := refused.LoadOrStore(r.Offset, true); !again {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	sidecar := feed.Run("--webhook", app.URL, "--dead-letter-topic", deadLetters)
	total := 0
	for _, count := range []int{2, 3} {
		broker.DeleteTopic(deadLetters)
		broker.CreateTopic(deadLetters, 1)
		feed.Fill(0, count)
		total += count
		feed.WaitCommit(0, int64(total))
		bed.WantExit(t, bed.AdminCommand(sidecar, "dlq", "redrive").Exec(t), 0)
		if app.Count() != 2*total {
			t.Fatalf("not every record came twice: %v", app.Offsets(0))
		}
	}
}

func resetAfterARecreation(t *testing.T, broker *bed.Broker) {
	feed := broker.Feed(1)
	feed.Fill(0, 120)
	before := bed.RunAcking(feed, nil)
	feed.WaitCommit(0, 120)
	before.Leave()
	bed.RecreateTopic(feed, 200)
	bed.Command{Args: append([]string{"offsets", "reset"}, feed.Args("--to", "earliest", "--execute")...)}.Start(t).WaitExit(0)

	after := bed.RunAcking(feed, nil)
	after.App.WantOffsets(0, bed.Span(0, 200)...)
	wantDistinctIDs(t, slices.Concat(before.App.Deliveries(), after.App.Deliveries()))
}

func retentionIsNoRecreation(t *testing.T, broker *bed.Broker) {
	feed := broker.Feed(1)
	feed.Fill(0, 10)
	pod := bed.RunAcking(feed, nil)
	feed.WaitCommit(0, 10)
	bed.DeleteRecordsBelow(t, feed, 10)
	pod.WaitPartition("the trimmed log", func(p *pb.PartitionStatus) bool { return p.GetLogStart() == 10 })
	feed.Fill(0, 10)
	feed.WaitCommit(0, 20)
	pod.App.WantOffsets(0, bed.Span(0, 20)...)
	pod.Leave()

	// With the fingerprint's record gone, the commit could have gone with the topic.
	bed.DeleteRecordsBelow(t, feed, 20)
	bed.ExpireOffsets(t, feed)
	feed.Fill(0, 5)
	pod = bed.RunAcking(feed, nil)
	pod.App.WantOffsets(0, bed.Span(20, 25)...)
	pod.WantRecovery(t, "offsets_expired 20>20 lost ? replayed 0")
}

func compactionIsNoRecreation(t *testing.T, broker *bed.Broker) {
	feed := broker.Feed(1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0.01")
	write := func(key string) { feed.Produce(&kgo.Record{Key: []byte(key), Value: []byte("v")}) }
	write("kept")
	write("replaced")
	// Started at the end, its fingerprint is of the last record.
	bed.ConsumeAll(feed, "--start", "latest")
	bed.Eventually(t, "compaction", func() bool {
		write("replaced")
		if fake := broker.Fake(); fake != nil {
			fake.Compact()
		}
		return !slices.ContainsFunc(broker.ReadAll(feed.Topic), func(r *kgo.Record) bool { return r.Offset == 1 })
	})
	pod := bed.RunAcking(feed, nil)
	feed.WaitLagZero()
	if first := pod.App.WaitDeliveries(1)[0]; first.Offset < 2 {
		t.Errorf("offset %d was delivered again", first.Offset)
	}
	pod.WantNoRecovery(t)
}

package test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestRecoveryOfPartitionsAddedUnderStartLatest(t *testing.T) {
	t.Parallel()
	recoveryEachProtocol(t, func(t *testing.T, protocol bed.Protocol) {
		feed := bed.Shared(t).Feed(1)
		grow := func(partition int) {
			_, err := feed.Broker.Admin.CreatePartitions(bed.Context(t), 1, feed.Topic)
			bed.Must(t, err)
			bed.Eventually(t, "the new partition", func() bool { return len(feed.Broker.Ends(feed.Topic)) > partition })
			feed.Broker.Client = feed.Broker.NewClient()
			feed.Fill(partition, 5)
		}
		feed.Fill(0, 10)
		recoveryConsume(feed, protocol.With("--start", "latest")...)
		grow(1)
		pod := recoveryRun(feed, nil, protocol.With("--start", "latest")...)
		pod.app.WantOffsets(1, bed.Span(0, 5)...)
		pod.wantReport(t, "new_partition ?>0 lost 0 replayed 0")

		pod.Freeze()
		grow(2)
		pod.Thaw()
		pod.app.WantOffsets(2, bed.Span(0, 5)...)
		pod.app.WantOffsets(0)
	})
}

// Records keep coming, so each pod would find another end of the log.
func TestRecoveryGivesPodsThatStartTogetherOneOrigin(t *testing.T) {
	t.Parallel()
	recoveryEachProtocol(t, func(t *testing.T, protocol bed.Protocol) {
		feed := bed.Shared(t).Feed(6)
		feed.FillAll(3)
		app := bed.Webhook(t, bed.Always(200))
		args := protocol.With("--start", "latest", "--webhook", app.URL, "--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--health-listen", "127.0.0.1:0")
		if protocol.Name != bed.KIP848.Name {
			args = append(args, "-X", "heartbeat.interval.ms=300")
		}
		var processes []*bed.Process
		for range 3 {
			processes = append(processes, bed.Command{Args: append([]string{"run"}, feed.Args(args...)...)}.Start(t))
			feed.FillAll(1)
		}
		for _, process := range processes {
			pod := process.Listening()
			bed.Eventually(t, "two partitions", func() bool {
				feed.FillAll(1)
				return len(pod.Status().GetPartitions()) == 2
			})
		}
		feed.FillAll(1)
		feed.WaitLagZero()

		var origin struct {
			Data struct {
				Topics map[string]map[int]struct{ Offset int64 }
			}
		}
		bed.Must(t, json.Unmarshal(feed.Broker.ReadAll(recoveryCheckpoints(feed))[0].Value, &origin))
		for partition, end := range feed.Broker.Ends(feed.Topic) {
			first := origin.Data.Topics[feed.Topic][partition].Offset
			if app.WantOffsets(partition, bed.Span(first, end)...); first < 3 {
				t.Errorf("partition %d started at %d, not at the latest record", partition, first)
			}
		}
	})
}

func TestRecoveryOnASecondCluster(t *testing.T) {
	t.Parallel()
	const records, paid, padding = 20, 12, 7
	source := bed.Shared(t).Feed(1)
	mirror := bed.Feed{Broker: bed.Private(t, bed.BrokerOptions{FakeOptions: []kfake.Opt{kfake.ClusterID("second")}}), Topic: source.Topic}
	mirror.Broker.CreateTopic(mirror.Topic, 1)
	began := time.Now().Add(-24 * time.Hour)
	for i := -padding; i < records; i++ {
		refund := kgo.Record{Value: []byte(strconv.Itoa(i)), Timestamp: began.Add(time.Duration(i) * 10 * time.Minute)}
		if mirror.Produce(new(refund)); i >= 0 {
			source.Produce(new(refund))
		}
	}
	for _, protocol := range recoveryProtocols {
		source.Group = bed.Name(t, protocol.Name)
		pod := recoveryRun(source, bed.Span(paid, records), protocol.Args...)
		source.WaitCommit(0, paid)
		pod.app.WaitDeliveries(records)
		pod.leave()

		mirror.Group = source.Group
		mirror.Broker.CreateTopic(recoveryCheckpoints(mirror), 1, "cleanup.policy=compact")
		for _, r := range source.Broker.ReadAll(recoveryCheckpoints(source)) {
			mirror.Broker.Produce(&kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value})
		}
		pod = recoveryRun(mirror, nil, protocol.With("--start", "latest")...)
		pod.app.WantOffsets(0, bed.Span(padding+paid, padding+records)...)
		pod.wantReport(t, "cluster_changed 12>19 lost ? replayed ?")

		mirror.Group = bed.Name(t, "imported")
		file := bed.File(t, "group.json", offsetsOK(t, source, "export"))
		if refused := offsetsRun(t, mirror, "import", file, "--execute"); refused.Code != 2 || !strings.Contains(refused.Stderr, "--by time") {
			t.Errorf("importing by offset gave %+v", refused)
		}
		offsetsOK(t, mirror, "import", file, "--by", "time", "--execute")
		pod = recoveryRun(mirror, nil, protocol.With("--start", "latest")...)
		pod.app.WantOffsets(0, bed.Span(padding+paid, padding+records)...)
	}
}

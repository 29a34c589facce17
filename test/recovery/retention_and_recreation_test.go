package recovery

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestRecoveryFromRetentionWhileStopped(t *testing.T) {
	bed.Parallel(t)
	bed.EachIncrementalProtocol(t, func(t *testing.T, protocol bed.Protocol) {
		auto := bed.Shared(t).Feed(1)
		latest := bed.Feed{Broker: auto.Broker, Topic: auto.Topic, Group: bed.Name(t, "latest")}
		auto.Fill(0, 10)
		bed.ConsumeAll(auto, protocol.Args...)
		bed.ConsumeAll(latest, protocol.Args...)
		auto.Fill(0, 90)
		bed.DeleteRecordsBelow(t, auto, 50)

		bed.WantRefusalToStart(t, auto, 3, protocol.With("--recover", "retention_overrun=fail"), "retention_overrun", "40 offsets")
		pod := bed.RunAcking(auto, nil, protocol.With("--start", "latest")...)
		auto.WaitCommit(0, 100)
		pod.App.WantOffsets(0, bed.Span(50, 100)...)
		pod.WantRecovery(t, "retention_overrun 10>50 lost 40 replayed 0")

		pod = bed.RunAcking(latest, nil, protocol.With("--recover", "retention_overrun=latest")...)
		pod.WantRecovery(t, "retention_overrun 10>100 lost 90 replayed 0")
		latest.Fill(0, 1)
		pod.App.WantOffsets(0, 100)
	})
}

func TestRecoveryFromRetentionWhileRunning(t *testing.T) {
	bed.Parallel(t)
	bed.EachIncrementalProtocol(t, func(t *testing.T, protocol bed.Protocol) {
		const end, start = 200, 180
		source := bed.Shared(t).Feed(1)
		// Far more than the sidecar's memory, so that most is still to be fetched.
		for range end / 5 {
			var records []*kgo.Record
			for range 5 {
				records = append(records, &kgo.Record{Value: make([]byte, 100_000)})
			}
			source.Produce(records...)
		}
		trimmed := make(chan struct{})
		feeds, pods := map[string]bed.Feed{}, map[string]bed.AckingPod{}
		for _, action := range []string{"auto", "latest", "fail"} {
			feeds[action] = bed.Feed{Broker: source.Broker, Topic: source.Topic, Group: bed.Name(t, action)}
			sidecar := feeds[action].Run(protocol.With("--memory", "8MiB", "--recover", "retention_overrun="+action)...)
			pods[action] = bed.AckingPod{Sidecar: sidecar, App: sidecar.Stream(bed.Script{OnBatch: func(app *bed.StreamApp, batch *pb.Batch) {
				select {
				case <-trimmed:
					bed.AckAll(app, batch)
				case <-app.Context().Done():
				}
			}})}
			pods[action].App.WaitDeliveries(1)
		}
		bed.DeleteRecordsBelow(t, source, start)
		close(trimmed)

		for action, resumes := range map[string]int64{"auto": start, "latest": end} {
			fetched := pods[action].WaitRecovery("retention_overrun").GetOldOffset()
			pods[action].WantRecovery(t, fmt.Sprintf("retention_overrun %d>%d lost %d replayed 0", fetched, resumes, resumes-fetched))
			feeds[action].WaitCommit(0, end)
			pods[action].App.WantOffsets(0, slices.Concat(bed.Span(0, fetched), bed.Span(resumes, end))...)
		}
		failed := pods["fail"]
		failed.WaitExit(3)
		failed.WaitOutput("sidecar: ", source.Topic+"/0", "retention_overrun")
		commit := feeds["fail"].Committed(0)
		failed.App.WantOffsets(0, bed.Span(0, commit)...)
		if commit >= start {
			t.Errorf("with the action fail it committed %d", commit)
		}
	})
}

func TestRecoveryFromARecreatedTopic(t *testing.T) {
	bed.Parallel(t)
	for _, length := range []int64{20, 150} {
		t.Run(fmt.Sprint("stopped, ", length), func(t *testing.T) {
			bed.Parallel(t)
			bed.EachIncrementalProtocol(t, func(t *testing.T, protocol bed.Protocol) {
				feed := bed.Shared(t).Feed(1)
				feed.Fill(0, 100)
				bed.ConsumeAll(feed, protocol.Args...)
				late := feed.Broker.Commits(feed.Group, feed.Topic)[0]
				bed.RecreateTopic(feed, int(length))
				if length > 100 {
					// A commit that was on its way lands on the new topic.
					bed.CommitAsAnotherClient(t, feed, 0, late.At, late.Metadata)
				}
				pod := bed.RunAcking(feed, nil, protocol.With("--start", "latest")...)
				pod.App.WantOffsets(0, bed.Span(0, length)...)
				pod.WantRecovery(t, "topic_recreated 100>0 lost ? replayed 0")
			})
		})
		t.Run(fmt.Sprint("running, ", length), func(t *testing.T) {
			bed.Parallel(t)
			bed.EachIncrementalProtocol(t, func(t *testing.T, protocol bed.Protocol) { recreateWhileRunning(t, length, protocol.Args) })
		})
	}
	t.Run("running, checkpoints off", func(t *testing.T) {
		bed.Parallel(t)
		recreateWhileRunning(t, 150, []string{"--checkpoint-topic", "off"})
	})
}

// recreateWhileRunning has the app hold record 100 of the old topic.
func recreateWhileRunning(t *testing.T, length int64, args []string) {
	feed := bed.Shared(t).Feed(1)
	pod := bed.RunAcking(feed, []int64{100}, slices.Concat(args, []string{"--start", "latest"})...)
	feed.WaitCommit(0, 0)
	feed.Fill(0, 101)
	feed.WaitCommit(0, 100)
	held := pod.App.WaitDeliveries(101)[100]
	pod.Freeze()
	bed.RecreateTopic(feed, int(length))
	if !bed.Has(bed.FetchByID) {
		bed.OutlastTopicCheck()
	}
	pod.Thaw()

	pod.App.WantOffsets(0, slices.Concat(bed.Span(0, 101), bed.Span(0, length))...)
	// The old offset is the last checkpoint's, which trails the commit.
	pod.WantRecovery(t, fmt.Sprintf("topic_recreated %d>0 lost ? replayed 0", pod.WaitRecovery("topic_recreated").GetOldOffset()))
	if pod.App.TryAck(held.AckID) {
		t.Error("an ack from the old topic was accepted")
	}
	feed.WaitCommit(0, min(length, 100))
	if deliveries := pod.App.Deliveries(); deliveries[0].ID == deliveries[101].ID {
		t.Errorf("the new topic's first record has the old one's id %s", deliveries[0].ID)
	}
}

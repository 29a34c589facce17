package test

import (
	"testing"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// librdkafka rejoins in the middle of the revoke, and ignores the group from then on.
func TestPartitionAddedDuringARevokeHoldsUpNoRebalance(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(4)
	feed.FillAll(1)
	flags := []string{"--drain-timeout", "1m", "-X", "topic.metadata.refresh.interval.ms=200", "-X", "heartbeat.interval.ms=300"}
	first := feed.Run(flags...)
	slow := first.Stream(bed.Script{})
	open := slow.WaitDeliveries(4)
	second := feed.Run(flags...)
	second.Stream(bed.Script{OnBatch: bed.AckAll})
	slow.WaitMessage("a revoke", func(m *pb.ReceiveResponse) bool { return m.GetRevoking() != nil })

	_, err := feed.Broker.Admin.CreatePartitions(bed.Context(t), 2, feed.Topic)
	bed.Must(t, err)
	bed.Eventually(t, "the early rejoin", func() bool { return len(second.Status().GetPartitions()) > 0 })
	slow.Ack(ackIDsOf(open...)...)

	third := feed.Run(flags...)
	third.Stream(bed.Script{OnBatch: bed.AckAll})
	third.WaitPartitions(2)
}

package test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// quietSpell is how long a test watches for what must not happen. It covers
// several commits and back-offs.
const quietSpell = time.Second

// fastRetries keeps a test with many failures short.
var fastRetries = []string{"--backoff-min", "10ms", "--backoff-max", "100ms"}

func withFastRetries(args ...string) []string { return slices.Concat(fastRetries, args) }

// sized returns the full figure on Kafka, and the small one on the embedded
// broker, which runs under the race detector.
func sized[T any](full, small T) T {
	if bed.OnKafka() {
		return full
	}
	return small
}

func wantSame[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wantCommitStays waits for the commit of partition 0 and sees it stay.
func wantCommitStays(t *testing.T, feed bed.Feed, offset int64) {
	t.Helper()
	feed.WaitCommit(0, offset)
	bed.Never(t, quietSpell, "the commit moves", func() bool { return feed.Committed(0) != offset })
}

func wantNoMoreDeliveries(t *testing.T, app *bed.StreamApp, count int) {
	t.Helper()
	bed.Never(t, quietSpell, "another delivery", func() bool { return app.Count() > count })
}

// wantAckRefused expects an Ack of the id to change nothing, for this cause.
func wantAckRefused(t *testing.T, sidecar *bed.Sidecar, id string, cause pb.NotAccepted_Cause) {
	t.Helper()
	reply, err := sidecar.Consumer.Ack(bed.Context(t), &pb.AckRequest{AckIds: []string{id}})
	bed.Must(t, err)
	if refused := reply.GetNotAccepted(); len(refused) != 1 || refused[0].GetAckId() != id || refused[0].GetCause() != cause {
		t.Fatalf("the reply to the ack is {%v}, want %v", reply, cause)
	}
}

// wantOnlyFirstStart expects no recovery but that of a group with no history.
func wantOnlyFirstStart(t *testing.T, sidecar *bed.Sidecar) {
	t.Helper()
	for _, recovery := range sidecar.Status().GetRecoveries() {
		if recovery.GetCause() != "no_position" {
			t.Fatalf("a false alarm: %v", recovery)
		}
	}
}

func ackIDsOf(deliveries ...bed.Delivery) (ids []string) {
	for _, d := range deliveries {
		ids = append(ids, d.AckID)
	}
	return ids
}

func offsetsIn(deliveries []bed.Delivery) (offsets []int64) {
	for _, d := range deliveries {
		offsets = append(offsets, d.Offset)
	}
	return offsets
}

func waitLimitFull(app *bed.StreamApp, limit pb.Limit) {
	app.WaitMessage(limit.String(), func(m *pb.ReceiveResponse) bool { return m.GetHeartbeat().GetFull() == limit })
}

func waitRevoking(app *bed.StreamApp) *pb.Revoking {
	return app.WaitMessage("revoking", func(m *pb.ReceiveResponse) bool { return m.GetRevoking() != nil }).GetRevoking()
}

func waitRevoked(app *bed.StreamApp) *pb.Revoked {
	return app.WaitMessage("revoked", func(m *pb.ReceiveResponse) bool { return m.GetRevoked() != nil }).GetRevoked()
}

func waitAssigned(app *bed.StreamApp) *pb.Assigned {
	return app.WaitMessage("assigned", func(m *pb.ReceiveResponse) bool { return m.GetAssigned() != nil }).GetAssigned()
}

// fillSized adds n records of the given size to a partition.
func fillSized(feed bed.Feed, partition, n, size int) {
	value := make([]byte, size)
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Partition: int32(partition), Value: value}
	}
	feed.Produce(records...)
}

// groupMembers counts the members of a classic group.
func groupMembers(t *testing.T, feed bed.Feed) int {
	t.Helper()
	groups, err := feed.Broker.Admin.DescribeGroups(bed.Context(t), feed.Group)
	bed.Must(t, err)
	return len(groups[feed.Group].Members)
}

package bed

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RefuseCommits makes the embedded broker answer the group's commits with the error.
func RefuseCommits(feed Feed, err *kerr.Error) *kfake.FaultHandle {
	return feed.Broker.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Group: feed.Group, Err: err, Count: -1})
}

// ExpireOffsets deletes the group. To a sidecar that looks like expiry, and it takes no time.
func ExpireOffsets(t *testing.T, feed Feed) {
	t.Helper()
	Until(t, func() error {
		_, err := feed.Broker.Admin.DeleteGroup(Context(t), feed.Group)
		return err
	})
}

// DeleteRecordsBelow moves the start of partition 0, as retention would.
func DeleteRecordsBelow(t *testing.T, feed Feed, below int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(feed.Topic, 0, below, -1)
	// With ZooKeeper a topic shows a new cleanup.policy before its log has it.
	Eventually(t, "a log that may be cut", func() bool {
		deleted, err := feed.Broker.Admin.DeleteRecords(Context(t), offsets)
		Must(t, err)
		if errors.Is(deleted.Error(), kerr.PolicyViolation) {
			return false
		}
		Must(t, deleted.Error())
		return true
	})
}

// CommitAsAnotherClient commits for the group without being a member.
func CommitAsAnotherClient(t *testing.T, feed Feed, partition int32, offset int64, metadata string) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: feed.Topic, Partition: partition, At: offset, LeaderEpoch: -1, Metadata: metadata})
	Until(t, func() error { return feed.Broker.Admin.CommitAllOffsets(Context(t), feed.Group, offsets) })
}

// OutlastTopicCheck lets the second pass for which a frozen sidecar trusts its last check that a
// topic is the same. Within it, records of a recreated topic can come twice unless fetches name it by its id.
func OutlastTopicCheck() { time.Sleep(time.Second) }

// RecreateTopic replaces the topic by one with a single partition of new records.
func RecreateTopic(feed Feed, records int) {
	feed.Broker.DeleteTopic(feed.Topic)
	feed.Broker.CreateTopic(feed.Topic, 1)
	feed.Fill(0, records)
}

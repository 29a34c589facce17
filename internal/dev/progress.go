package dev

import (
	"context"
	"slices"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/embedded"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// hasEnded tells whether waiting until the deadline would change nothing.
//
// It looks in the order in which work moves: commits, then parked records, then the logs'
// ends. A record is parked, and its outputs are written, before a commit passes it. So
// work cannot slip between two looks, even where one subscription reads what another publishes.
func (s *session) hasEnded(ctx context.Context, sidecar *embedded.Sidecar, deadline time.Time) (bool, error) {
	committed := make([]map[record.Partition]int64, len(s.cfg.Subscriptions))
	for i, sub := range s.cfg.Subscriptions {
		committed[i] = s.kafka.Committed(sub.Group)
	}
	statuses := sidecar.Status()
	topics, err := s.kafka.Topics(ctx)
	if err != nil {
		return false, err
	}
	for i, sub := range s.cfg.Subscriptions {
		byPartition := map[record.Partition]*pb.PartitionStatus{}
		for _, status := range statuses[i].GetPartitions() {
			byPartition[record.Partition{Topic: status.GetTopic(), Number: status.GetPartition()}] = status
		}
		for partition, end := range s.ends(sub, topics) {
			if !isAtRest(byPartition[partition], committed[i][partition] >= end, deadline) {
				return false, nil
			}
		}
	}
	return true, nil
}

// isAtRest is true of a partition that is finished, or that will get no further before the
// deadline. The status is nil until the partition is assigned.
func isAtRest(status *pb.PartitionStatus, allCommitted bool, deadline time.Time) bool {
	if status.GetInFlight() > 0 {
		return false
	}
	if due := status.GetNextDueTime(); status.GetParked() > 0 && (due == nil || due.AsTime().Before(deadline)) {
		return false
	}
	// Such a record has spent its attempts and has nowhere to go. The sidecar would retry it for ever.
	givenUp := status.GetBlocked().GetNeedsPerson() && status.GetBlocked().GetSkipHelps()
	return allCommitted || givenUp || status.GetState() == pb.PartitionStatus_STATE_HELD
}

// ends returns the end of each partition that a subscription reads.
func (s *session) ends(sub config.Subscription, topics []string) map[record.Partition]int64 {
	ends := map[record.Partition]int64{}
	for _, topic := range topics {
		if !reads(s.cfg.Subscriptions, sub, topic) {
			continue
		}
		for number, end := range s.kafka.Ends(topic) {
			if readsPartition(sub, int32(number)) {
				ends[record.Partition{Topic: topic, Number: int32(number)}] = end
			}
		}
	}
	return ends
}

func readsPartition(sub config.Subscription, number int32) bool {
	return len(sub.Partitions) == 0 || slices.Contains(sub.Partitions, number)
}

package dev

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

func TestPartitionIsAtRestOnlyIfWaitingWouldChangeNothing(t *testing.T) {
	deadline := time.Unix(1000, 0)
	parkedUntil := func(second int64) *pb.PartitionStatus {
		return &pb.PartitionStatus{Parked: 1, NextDueTime: timestamppb.New(time.Unix(second, 0))}
	}
	for name, c := range map[string]struct {
		status             *pb.PartitionStatus
		allCommitted, want bool
	}{
		"empty and not assigned yet": {nil, true, true},
		"not assigned yet":           {nil, false, false},
		"a retry is with the app":    {&pb.PartitionStatus{InFlight: 1}, true, false},
		"parked and due in time":     {parkedUntil(999), true, false},
		"parked past the deadline":   {parkedUntil(1001), true, true},
		"backing off":                {&pb.PartitionStatus{Blocked: &pb.BlockedRecord{SkipHelps: true}}, false, false},
		"the app is down":            {&pb.PartitionStatus{Blocked: &pb.BlockedRecord{NeedsPerson: true}}, false, false},
		"out of attempts":            {&pb.PartitionStatus{Blocked: &pb.BlockedRecord{NeedsPerson: true, SkipHelps: true}}, false, true},
		"held":                       {&pb.PartitionStatus{State: pb.PartitionStatus_STATE_HELD}, false, true},
	} {
		if got := isAtRest(c.status, c.allCommitted, deadline); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

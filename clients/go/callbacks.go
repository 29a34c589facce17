package sidecar

import (
	"context"
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// Partition is a partition and where it stands.
type Partition struct {
	Topic     string
	Partition int32
	// Offset is the lowest that is not done.
	Offset int64
}

// Recovery reports that a partition's position moved for a reason other than an ack.
type Recovery struct {
	Topic     string
	Partition int32
	// Cause is one that the sidecar's manual lists, such as offsets_expired.
	Cause string
	// OldOffset is where the partition stood, or nil if that is not known.
	OldOffset *int64
	// NewOffset is where it goes on.
	NewOffset int64
	// OffsetsLost counts those passed without delivery, or is nil if that is not known.
	OffsetsLost *int64
	// OffsetsReplayed counts those that are read again, or is nil if that is not known.
	OffsetsReplayed *int64
	// Detail says what happened, for people.
	Detail string
	Time   time.Time
}

// OnAssigned sets a callback that returns before the partitions' first record is handled. It is
// called again after a reconnect, and after a recovery that moved a partition.
//
// Callbacks run one at a time and in order, while the handlers of other partitions go on.
// An error from one stops [Consume], which returns it.
func OnAssigned(callback func(ctx context.Context, partitions []Partition) error) Option {
	return func(s *settings) { s.onAssigned = callback }
}

// OnRevoked sets a callback for partitions that the sidecar has given up, which runs once their
// handlers have returned. With lost, the group took them without warning, and the records
// acknowledged since the last commit come again. The end of a stream does not call it.
func OnRevoked(callback func(ctx context.Context, partitions []Partition, lost bool) error) Option {
	return func(s *settings) { s.onRevoked = callback }
}

// OnRecovery sets a callback for each [Recovery].
func OnRecovery(callback func(ctx context.Context, recovery Recovery) error) Option {
	return func(s *settings) { s.onRecovery = callback }
}

// callbackFor returns the app's callback for a message, or nil, and the partitions that wait for it.
func (s *settings) callbackFor(r *wire.Response) (func(context.Context) error, []wire.Partition) {
	switch {
	case r.Assigned != nil && s.onAssigned != nil:
		return func(ctx context.Context) error {
			return named("OnAssigned", s.onAssigned(ctx, partitionsOf(r.Assigned)))
		}, r.Assigned.Partitions
	case r.Revoked != nil && s.onRevoked != nil:
		return func(ctx context.Context) error {
			return named("OnRevoked", s.onRevoked(ctx, partitionsOf(r.Revoked), r.Revoked.Lost))
		}, r.Revoked.Partitions
	case r.Recovery != nil && s.onRecovery != nil:
		return func(ctx context.Context) error {
			return named("OnRecovery", s.onRecovery(ctx, Recovery(*r.Recovery)))
		}, []wire.Partition{{Topic: r.Recovery.Topic, Partition: r.Recovery.Partition}}
	}
	return nil, nil
}

func named(callback string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", callback, err)
	}
	return nil
}

func partitionsOf(notice *wire.Notice) []Partition {
	partitions := make([]Partition, len(notice.Partitions))
	for i, p := range notice.Partitions {
		partitions[i] = Partition(p)
	}
	return partitions
}

package worker

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

var errNotConnected = status.Error(codes.Unavailable, "the sidecar is not connected to Kafka; see `sidecar status`")

// Drain returns once the subscription is out of its group.
func (s *Subscription) Drain(ctx context.Context) error {
	s.setDrainWanted(true)
	for {
		s.mu.Lock()
		wanted, inGroup, unsaved, changed := s.drainWanted, s.inGroup, s.unsaved, s.changed
		s.mu.Unlock()
		switch {
		case !wanted:
			return status.Error(codes.Aborted, "the drain was called off by a rejoin")
		case !inGroup && unsaved != nil:
			return status.Errorf(codes.Aborted, "drained, but %v", unsaved)
		case !inGroup:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// Rejoin undoes Drain.
func (s *Subscription) Rejoin() { s.setDrainWanted(false) }

func (s *Subscription) setDrainWanted(wanted bool) {
	s.change(func() { s.drainWanted = wanted })
	s.drainChanged.Send()
}

// visit runs an operator's request on the connection, which stays open for it.
// The context that it passes ends when the connection is to close.
func (s *Subscription) visit(ctx context.Context, request func(context.Context, *connection) error) error {
	c := s.current()
	if c == nil || !c.prepared.Load() {
		return errNotConnected
	}
	ctx, leave, ok := c.visitors.enter(ctx)
	if !ok {
		return errNotConnected
	}
	defer leave()
	switch err := request(ctx, c); {
	case err == nil || status.Code(err) != codes.Unknown:
		return err
	case errors.Is(err, recovery.ErrUnusable):
		return status.Error(codes.FailedPrecondition, err.Error())
	case ctx.Err() != nil:
		return status.Error(codes.Unavailable, "interrupted, since the call was cancelled or the sidecar is reconnecting or stopping")
	default:
		return status.Error(codes.Unavailable, connect.Explain(err))
	}
}

// SetPaused stores the order for the whole group.
func (s *Subscription) SetPaused(ctx context.Context, paused bool) error {
	return s.visit(ctx, func(ctx context.Context, c *connection) error {
		defer c.followOrders()
		return c.store.SetPaused(ctx, paused)
	})
}

// Skip gives up a range of one of this sidecar's partitions, and reports the loss.
func (s *Subscription) Skip(ctx context.Context, p record.Partition, offsets record.Range, reason string) (report *pb.Recovery, err error) {
	err = s.visit(ctx, func(ctx context.Context, c *connection) error {
		workers := c.roster.of(p)
		if len(workers) == 0 || workers[0].currentLane() == nil {
			return status.Errorf(codes.FailedPrecondition, "this sidecar does not read %v; `sidecar offsets show` names the member that does", p)
		}
		logs, err := c.admin.Logs(ctx, []record.Partition{p})
		log, known := logs[p]
		switch {
		case !known:
			return errors.Join(fmt.Errorf("the leader of %v does not answer", p), err)
		case offsets.To > log.End:
			return status.Errorf(codes.OutOfRange, "%v has no offset %d: its last is %d", p, offsets.To-1, log.End-1)
		}
		report, err = workers[0].skip(ctx, offsets, reason)
		return err
	})
	return report, err
}

func (w *worker) skip(ctx context.Context, offsets record.Range, reason string) (*pb.Recovery, error) {
	detail := "skipped by an operator"
	if reason != "" {
		detail += ": " + reason
	}
	w.mu.Lock()
	lane, unreadable := w.lane, w.view.troubleState == pb.PartitionStatus_STATE_BLOCKED
	w.mu.Unlock()
	var lost int64
	if lane != nil {
		lost = lane.Skip(offsets, detail)
	}
	if lost == 0 {
		return nil, status.Errorf(codes.OutOfRange, "nothing is left to skip from offset %d to %d of %v", offsets.From, offsets.To-1, w.partition)
	}
	if unreadable && offsets.Contains(lane.Next()) {
		lane.Jump(offsets.To) // What cannot be fetched cannot be dead-lettered.
	}
	report := &pb.Recovery{
		Topic: w.partition.Topic, Partition: w.partition.Number, Cause: string(config.OperatorSkip),
		OldOffset: &offsets.From, NewOffset: offsets.To, OffsetsLost: &lost, OffsetsReplayed: new(int64(0)),
		Detail: detail, Time: timestamppb.Now(),
	}
	w.c.journal.report(report)
	_, _ = w.c.committer.rounds.ask(ctx, commitRequest{worker: w}) // A later round stores what this one cannot.
	return report, nil
}

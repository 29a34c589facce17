package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/hint"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// errMustMove has the worker look for its position again.
var errMustMove = errors.New("the position is to move")

// lossDecision is a person's word that a partition goes on without the parked records that it has lost.
type lossDecision struct {
	// done is closed once report and err are set.
	done   chan struct{}
	report *pb.Recovery
	err    error
}

// openLane opens the lane of the worker's position, once it knows the partition's parked
// records. A key's order and the first promise both rest on those.
func (w *Worker) openLane(ctx context.Context, position recovery.Position) (*dispatch.Lane, error) {
	found, err := w.loadParked(ctx, position.Parked)
	if err != nil {
		return nil, err
	}
	w.parts.Commands.ApplyPause()
	if found.IsEmpty() && len(w.parts.Settings.RetryDelays) == 0 {
		return w.parts.Dispatcher.AddLane(w.partition, position.LogID(), position.Progress), nil
	}
	lane := w.parts.Dispatcher.AddParkingLane(w.partition, position.LogID(), position.Progress, found)
	w.relay = w.startRelay(lane.Parked())
	return lane, nil
}

// stopRelay follows the closing of the lane. See parkedRelay.stop.
func (w *Worker) stopRelay(ctx context.Context) error {
	relay := w.relay
	if relay == nil {
		return nil
	}
	w.relay = nil
	err := relay.stop(ctx)
	w.seenLoss = relay.lost()
	return err
}

// loadParked tries until it has the parked records, the worker is stopped or the position is
// to move. After a loss it holds the partition, whatever --on-fatal says: the decision
// that ends that must find the partition's owner running.
func (w *Worker) loadParked(ctx context.Context, mark *record.ParkedMark) (*park.Found, error) {
	const quietFor = 5 * time.Second
	began := time.Now()
	var accepted *park.LossError
	w.setLoading(true)
	defer w.setLoading(false)
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		found, err := w.parts.RetryTopic.Load(ctx, w.partition, mark)
		if err == nil {
			err = w.lossIn(found, accepted)
		}
		switch loss, lost := errors.AsType[*park.LossError](err); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			w.seenLoss = nil
			return found, nil
		case lost:
			w.seenLoss = cmp.Or(w.seenLoss, loss)
			if decided, err := w.holdForDecision(ctx, loss); err != nil {
				return nil, err
			} else if decided {
				accepted, mark = loss, nil
			}
		default:
			if time.Since(began) > quietFor {
				w.setProblem(pb.PartitionStatus_STATE_BLOCKED, fmt.Sprintf("the parked records of %v cannot be read: %s", w.partition, w.parts.RetryTopic.Explain(err)))
			}
			wake.Sleep(ctx, wait, w.commandsChanged)
		}
		if w.mustMove() {
			return nil, errMustMove
		}
	}
}

// lossIn passes over the loss that was accepted, which may be nil, and over no other: the
// index deletes the copies that cannot be read, and an upgrade might save those.
func (w *Worker) lossIn(found *park.Found, accepted *park.LossError) error {
	switch {
	case w.seenLoss != nil && !found.Disproves(w.seenLoss):
		return w.seenLoss
	case found == nil:
		return nil
	}
	if err := found.Check(); err != nil && (accepted == nil || err.Error() != accepted.Sign) {
		return err
	}
	return nil
}

func (w *Worker) setLoading(loading bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loadingParked, w.lostParked = loading, false
}

// holdForDecision waits a while for AcceptLoss, and tells whether that came. The topic is
// then looked at again, since a broker may have been wrong about it.
func (w *Worker) holdForDecision(ctx context.Context, loss *park.LossError) (accepted bool, err error) {
	const holdInterval = 15 * time.Second
	w.setProblem(pb.PartitionStatus_STATE_HELD, fmt.Sprintf(
		"%v needs a decision (%s): %v, so records that it had parked may be lost. To go on without them, run `%s --only %v`; "+
			"those that the source topic still has can then be sent again with `sidecar replay`",
		w.partition, config.ParkedLost, loss, hint.Command("retries accept-loss", w.parts.Settings.Group), w.partition))
	w.mu.Lock()
	w.lostParked = true
	w.mu.Unlock()
	select {
	case decision := <-w.lossDecisions:
		defer close(decision.done)
		decision.report, decision.err = w.acceptLoss(ctx, loss)
		return decision.err == nil, decision.err
	case <-time.After(holdInterval):
	case <-w.commandsChanged:
	case <-ctx.Done():
	}
	return false, nil
}

// acceptLoss reports the loss, and then stores the position without its mark.
func (w *Worker) acceptLoss(ctx context.Context, loss *park.LossError) (*pb.Recovery, error) {
	w.mu.Lock()
	position := *w.position
	position.Parked, w.position, w.lostParked = nil, &position, false
	w.mu.Unlock()
	report := &pb.Recovery{
		Topic: w.partition.Topic, Partition: w.partition.Number, Cause: string(config.ParkedLost),
		OldOffset: &position.Offset, NewOffset: position.Offset, OffsetsReplayed: new(int64(0)),
		Detail: loss.Error() + "; an operator accepted the loss of the records that were parked there", Time: timestamppb.Now(),
	}
	w.report(report)
	if err := w.commitDecision(ctx); err != nil {
		return nil, err
	}
	w.seenLoss = nil
	w.writeCheckpoint(ctx)
	w.clearProblem()
	return report, nil
}

// HasLostParked tells whether the partition is held because the retry topic has lost its parked records.
func (w *Worker) HasLostParked() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lostParked
}

// AcceptLoss has such a partition go on with the parked records that are left. It returns
// the report once Kafka has the decision.
func (w *Worker) AcceptLoss(ctx context.Context) (*pb.Recovery, error) {
	decision := &lossDecision{done: make(chan struct{})}
	for w.HasLostParked() {
		select {
		case w.lossDecisions <- decision:
			select {
			case <-decision.done:
				return decision.report, decision.err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, refusal.Errorf(refusal.AlreadyDone, "%v is not held for a loss of parked records", w.partition)
}

// MakeDue ends the delays of the chosen parked records, and counts those that had one left.
// chosen must be quick. A crash or a rebalance before a record is tried brings its delay back.
func (w *Worker) MakeDue(chosen func(park.ID) bool) (int, error) {
	lane := w.Lane()
	switch {
	case lane == nil || lane.Closed():
		return 0, w.notReading()
	case lane.Parked() == nil:
		return 0, nil
	}
	return lane.Parked().MakeDue(chosen), nil
}

package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

// skipStepTimeout bounds each of a skip's waits: for the worker, for the check of
// its position, and for the commit.
const skipStepTimeout = 15 * time.Second

// skipOutputsTimeout outlasts a write of outputs that times out.
const skipOutputsTimeout = 45 * time.Second

// skipRequest is served by the partition's worker in place of fetching, so that
// the lane takes in no record meanwhile.
type skipRequest struct {
	offsets record.Range
	reason  string
	// caller ends when the operator gives up.
	caller context.Context
	// done is closed once report and err are set.
	done   chan struct{}
	report *pb.Recovery
	err    error
}

// Skip gives up a range of the partition, and reports the loss. It succeeds only
// once the dead letters are written and Kafka has the commit.
func (w *Worker) Skip(ctx context.Context, offsets record.Range, reason string) (*pb.Recovery, error) {
	if w.Lane() == nil {
		return nil, w.notReading()
	}
	request := &skipRequest{offsets: offsets, reason: "skipped by an operator", caller: ctx, done: make(chan struct{})}
	if reason != "" {
		request.reason += ": " + reason
	}
	select {
	case w.skips <- request:
		<-request.done
		return request.report, request.err
	case <-w.done:
		return nil, w.notReading()
	case <-time.After(skipStepTimeout):
		return nil, refusal.Errorf(refusal.Unavailable, "nothing was skipped, since %v is busy: %s", w.partition, w.Status().GetReason())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *Worker) notReading() error {
	return refusal.Errorf(refusal.WrongState, "this sidecar does not read %v now", w.partition)
}

// Stopping tells whether the partition is being released, or has been. A skip that fails
// then is one for its next owner.
func (w *Worker) Stopping() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.drainDeadline.IsZero()
}

// readUntilSkip is read, which a skip interrupts. It returns after the skip.
func (w *Worker) readUntilSkip(ctx context.Context) (progressed bool, err error) {
	interruptible, stopReading := context.WithCancel(ctx)
	taken := make(chan *skipRequest, 1)
	go func() {
		defer close(taken)
		select {
		case request := <-w.skips:
			taken <- request
			stopReading()
		case <-interruptible.Done():
		}
	}()
	progressed, err = w.read(interruptible)
	stopReading()
	if request := <-taken; request != nil {
		w.serveSkip(ctx, request)
	}
	return progressed, err
}

func (w *Worker) serveSkip(ctx context.Context, request *skipRequest) {
	defer close(request.done)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(request.caller, cancel)()
	w.showState(pb.PartitionStatus_STATE_WAITING, inclusive(request.offsets)+" are being skipped")
	defer w.showState(pb.PartitionStatus_STATE_UNSPECIFIED, "")
	writing, cancelWriting := context.WithTimeout(ctx, skipOutputsTimeout)
	defer cancelWriting()
	release, err := w.Lane().WithholdOutputs(writing, request.offsets)
	if err != nil {
		request.err = refusal.Errorf(refusal.Unavailable, "nothing was skipped, since a write of the records' outputs has not ended: %s; run the skip again", explainSkip(err))
		return
	}
	defer release()
	request.report, request.err = w.skipWithParked(ctx, request.offsets, request.reason)
}

// skip passes as much of the range, from its start, as can be dead-lettered.
func (w *Worker) skip(ctx context.Context, offsets record.Range, reason string) (*pb.Recovery, error) {
	lane := w.Lane()
	epoch, err := w.epochReaching(ctx, lane, offsets.To)
	if err != nil {
		return nil, err
	}
	skip := lane.BeginSkip(offsets, reason)
	if skip == nil {
		return nil, refusal.Errorf(refusal.Unavailable, "nothing was skipped, since %v is starting over; run the skip again", w.partition)
	}
	outcome := skipOutcome{end: offsets.To}
	if w.parts.Settings.DeadLetterTopic != "" {
		outcome = w.deadLetterSkipped(ctx, skip, offsets)
	}
	passed := record.Range{From: offsets.From, To: outcome.end}
	var report *pb.Recovery
	if lost := skip.Count(passed) - outcome.parked; lost > 0 {
		report = w.skipReport(passed, lost, reason+outcome.withoutLetters(w.parts.Settings.DeadLetterTopic, lost))
		// Reported first: a crash in between may repeat the records, but not hide their loss.
		w.parts.Report(report)
	}
	skip.Finish(passed, epoch, outcome.written)

	switch {
	case outcome.err != nil && report == nil:
		return nil, refusal.Errorf(refusal.Unavailable, "nothing was skipped: %s", explainSkip(outcome.err))
	case outcome.err != nil:
		return nil, refusal.Errorf(refusal.Unavailable, "only %s were skipped (%s): %s", inclusive(passed), report.GetDetail(), explainSkip(outcome.err))
	}
	if err := w.commitSkipped(ctx, lane, offsets); err != nil {
		return nil, err
	}
	if report == nil {
		return nil, refusal.Errorf(refusal.AlreadyDone, "nothing is left to skip: %s of %v are done and committed", inclusive(offsets), w.partition)
	}
	return report, nil
}

func (w *Worker) skipReport(passed record.Range, lost int64, detail string) *pb.Recovery {
	return &pb.Recovery{
		Topic: w.partition.Topic, Partition: w.partition.Number, Cause: string(config.OperatorSkip),
		OldOffset: &passed.From, NewOffset: passed.To, OffsetsLost: &lost, OffsetsReplayed: new(int64(0)),
		Detail: detail, Time: timestamppb.Now(),
	}
}

// epochReaching returns a leader epoch that reaches to the offset, in a log that
// still holds what the lane has read. It is asked for before the range is read, so
// a truncation during the skip shows as one. What the lane has read needs none.
func (w *Worker) epochReaching(ctx context.Context, lane *dispatch.Lane, offset int64) (int32, error) {
	if offset <= lane.Next() {
		return record.NoEpoch, nil
	}
	ctx, cancel := context.WithTimeout(ctx, skipStepTimeout)
	defer cancel()
	found, err := w.locate(ctx)
	if err == nil && !found.keepsLane {
		err = errors.New("it is about to move")
	}
	if err == nil {
		err = w.keepLane(ctx, lane, found.Result)
	}
	switch {
	case err != nil:
		return 0, refusal.Errorf(refusal.Unavailable, "nothing was skipped, since the position of %v cannot be checked: %s", w.partition, explainSkip(err))
	case offset > found.Log.End:
		return 0, refusal.Errorf(refusal.OutOfRange, "%v has no offset %d: its last is %d", w.partition, offset-1, found.Log.End-1)
	}
	return found.Log.Epoch, nil
}

// commitSkipped returns nil once Kafka holds all that is done in the range.
func (w *Worker) commitSkipped(ctx context.Context, lane *dispatch.Lane, offsets record.Range) error {
	const notDurable = "%s of %v are passed here, but would be delivered after a restart or rebalance, since %s; run the skip again %s"
	done := lane.Snapshot().Progress
	if w.hasCommitted(done, offsets) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, skipStepTimeout)
	defer cancel()
	err := w.commits.Commit(ctx)
	switch {
	case w.hasCommitted(done, offsets):
		return nil
	case err != nil:
		return refusal.Errorf(refusal.Unavailable, notDurable, inclusive(offsets), w.partition,
			"the commit failed: "+w.commits.Explain(err), "once commits work")
	}
	return refusal.Errorf(refusal.WrongState, notDurable, inclusive(offsets), w.partition,
		"they do not fit the commit's metadata (the broker's offset.metadata.max.bytes)", "once the records below them are done")
}

// hasCommitted tells whether Kafka holds all that the progress has done in the range.
func (w *Worker) hasCommitted(progress record.Progress, offsets record.Range) bool {
	stored, committed := w.commits.Stored()
	for _, done := range append([]record.Range{{To: progress.Offset}}, progress.Done...) {
		part := record.Range{From: max(done.From, offsets.From), To: min(done.To, offsets.To)}
		if part.From < part.To && (!committed || !stored.CoversAll(part)) {
			return false
		}
	}
	return true
}

func explainSkip(err error) string {
	if errors.Is(err, context.Canceled) {
		return "the call was cancelled, or the partition is being released"
	}
	return connect.Explain(err)
}

// inclusive names a range as the operator gave it.
func inclusive(r record.Range) string { return fmt.Sprintf("offsets %d to %d", r.From, r.To-1) }

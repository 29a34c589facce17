package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/locate"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/internal/topics"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// checkpointTimeout bounds how long a partition's start waits for its checkpoint.
const checkpointTimeout = 5 * time.Second

var errRepairFailed = errors.New("its position cannot be committed")

// findPosition leaves the worker with an open lane at a position that the log
// has. It is false when the worker was stopped first.
func (w *Worker) findPosition(ctx context.Context) bool {
	const quietFor = 5 * time.Second
	began := time.Now()
	for wait := 50 * time.Millisecond; ctx.Err() == nil; wait = min(2*wait, 2*time.Second) {
		switch err := w.relocate(ctx); {
		case ctx.Err() != nil:
		case err == nil:
			w.clearProblem()
			return true
		case errors.Is(err, errMustMove):
		case errors.Is(err, recovery.ErrUndecided):
			w.failOrHold(ctx, exit.Undecided(err))
		case errors.Is(err, errRepairFailed):
			w.failOrHold(ctx, err)
		default:
			if time.Since(began) > quietFor {
				w.setProblem(pb.PartitionStatus_STATE_BLOCKED, fmt.Sprintf("the position of %v cannot be checked: %s", w.partition, connect.Explain(err)))
			}
			wake.Sleep(ctx, wait, w.commandsChanged)
		}
	}
	return false
}

// relocate makes one try. It keeps an open lane if its records are still good.
func (w *Worker) relocate(ctx context.Context) error {
	if w.relay.lost() != nil {
		w.Lane().Close()
	}
	// A lane can close itself at any time, so what counts is how it was before the question.
	lane := w.Lane()
	wasOpen := lane != nil && !lane.Closed()
	result, err := w.locate(ctx)
	if err != nil {
		return err
	}
	if wasOpen {
		if result.keepsLane {
			return w.keepLane(ctx, lane, result.Result)
		}
		// Fence the acks first, so that the decision is made on all that count.
		lane.Close()
		cut := result.Report
		if result, err = w.locate(ctx); err != nil {
			return err
		}
		if result.Report == nil && cut.GetCause() == string(config.LogTruncated) {
			// The cut took only records that were in memory, which the app may have seen.
			cut.NewOffset, result.Report = result.Position.Offset, cut
		}
	}
	return w.startAt(ctx, result.Result)
}

// location is where the partition goes on.
type location struct {
	locate.Result
	// keepsLane says that the records in memory are still good.
	keepsLane bool
}

func (w *Worker) locate(ctx context.Context) (location, error) {
	topicID, err := w.parts.Topics.VerifyIDNow(ctx, w.partition.Topic)
	if err != nil {
		return location{}, err
	}
	if lane := w.Lane(); lane != nil && lane.Closed() {
		w.commits.AwaitTransaction()
	}
	var reading *recovery.Reading
	held, _ := w.snapshot()
	if held.lane != nil {
		reading = held.reading()
	}
	result, err := w.parts.Locator.Locate(ctx, w.partition, reading)
	if err != nil {
		return location{}, err
	}
	if result.Position.TopicID != topicID {
		return location{}, topics.ErrReplaced
	}
	// An overrun that lands below Next comes with a truncation: those offsets must be read again.
	overrun := result.Report.GetCause() == string(config.RetentionOverrun) && reading != nil &&
		result.Position.Offset >= reading.Next && result.Position.ResetID == held.position.ResetID
	return location{result, overrun || result.Report == nil && result.Position.Offset == held.position.Offset}, nil
}

// reading is how far the lane has read. What a closed one had must be fetched again.
func (s snapshot) reading() *recovery.Reading {
	r := &recovery.Reading{Position: s.position, Next: s.position.Offset, NextEpoch: record.NoEpoch}
	if !s.lane.Closed() {
		end, epoch := s.lane.LastRead()
		r.Next = s.lane.Next()
		r.NextGap, r.NextEpoch = r.Next-end, epoch
	}
	return r
}

// fetchFrom is where the lane's fetching starts, and the epoch to check there. A
// gap after the last record is read again: only a record has an epoch, and
// without one a truncation would go unnoticed.
func (w *Worker) fetchFrom(lane *dispatch.Lane) (offset int64, epoch int32) {
	next := lane.Next()
	end, epoch := lane.LastRead()
	w.mu.Lock()
	defer w.mu.Unlock()
	if start := w.log.Start; end < start && end < next {
		return min(start, next), record.NoEpoch
	}
	return end, epoch
}

// checkAgainstDone keeps the ranges that an earlier owner finished from hiding
// new records. librdkafka checks only the offsets that it has read itself.
func (w *Worker) checkAgainstDone(records []record.Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.position.Contradicts(records) {
		return kafka.NewError(kafka.ErrAutoOffsetReset, "the log has new records at offsets that were acknowledged", false)
	}
	return nil
}

// keepLane keeps the lane. When retention has passed what is to be read next, the
// records in memory are the last copies, so they are still delivered.
func (w *Worker) keepLane(ctx context.Context, lane *dispatch.Lane, result locate.Result) error {
	w.setPosition(result, lane)
	if result.Report == nil {
		if lane.Next() < result.Log.Start {
			lane.AdvancePastDone() // Retention has taken only what was done, and that cannot be fetched.
		}
		return nil
	}
	w.report(result.Report)
	lane.Jump(result.Position.Offset)
	return w.commitDecision(ctx)
}

// startAt opens a new lane once the position is committed and checkpointed.
func (w *Worker) startAt(ctx context.Context, result locate.Result) error {
	if old := w.Lane(); old != nil {
		if err := w.stopRelay(context.WithoutCancel(ctx)); err != nil {
			w.parts.Log.Warn("parked records will be repeated", "topic", w.partition.Topic, "partition", w.partition.Number, "error", err)
		}
		if count := old.Unpublished(); count > 0 {
			w.parts.Log.Warn("records that were acknowledged lose their outputs and will be repeated, since the partition starts over",
				"topic", w.partition.Topic, "partition", w.partition.Number, "records", count)
		}
		old.Release()
	}
	if result.Report != nil {
		// Reported first: a crash in between may repeat the report, but not lose it.
		w.report(result.Report)
	}
	moved := result.Report != nil || w.Lane() != nil
	w.setPosition(result, nil)
	if !moved {
		w.commits.SetStored(result.Position)
	} else if err := w.commitDecision(ctx); err != nil {
		return err
	}
	// A final checkpoint would no longer be exact once a record has gone out.
	w.writeCheckpoint(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	lane, err := w.openLane(ctx, result.Position)
	if err == nil {
		lane.OnRewind(w.commandsChanged)
		w.setPosition(result, lane)
	}
	return err
}

func (w *Worker) writeCheckpoint(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	w.checkpoints.Write(ctx)
}

// setPosition makes the result the worker's position. The lane is nil until that is committed.
func (w *Worker) setPosition(result locate.Result, lane *dispatch.Lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.position == nil {
		w.checkpoints.SetTerm(result.Term)
	}
	w.position, w.lane = &result.Position, lane
	w.noteLog(result.Log)
}

// report says a recovery once, however often its commit has to be tried.
func (w *Worker) report(r *pb.Recovery) {
	if last := w.reported; last == nil || last.GetCause() != r.GetCause() || last.GetNewOffset() != r.GetNewOffset() {
		w.parts.Report(r)
	}
	w.reported = r
}

// commitDecision stores a position that has moved.
func (w *Worker) commitDecision(ctx context.Context) error {
	err := w.commits.Commit(ctx)
	if err == nil {
		w.reported = nil
	} else if ctx.Err() == nil {
		return fmt.Errorf("%v: %w: %s", w.partition, errRepairFailed, w.commits.Explain(err))
	}
	return err
}

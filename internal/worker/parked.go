package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/hint"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/retrytopic"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

const (
	// verifyInterval is how soon a loss in the retry topic shows while no record is due.
	verifyInterval = 10 * time.Second
	// copyCheckInterval is the same for a loss that only the copies show. That takes a fetch.
	copyCheckInterval = time.Minute
	// fetchRetry follows a fetch of parked records that has failed.
	fetchRetry = time.Second
	// failingPace keeps a busy lane from having its failed writes looked through all the time.
	failingPace = 50 * time.Millisecond
	// flushTimeout is how long a drained lane's last outputs may take, and then its tombstones.
	flushTimeout = ReleaseTimeout / 2
)

// parkedRelay does the I/O for one lane's parked records, in two goroutines. One writes
// their copies and tombstones, and the other fetches those that are due.
type parkedRelay struct {
	group     string
	partition record.Partition
	parked    *dispatch.Parked
	topic     RetryTopic
	log       *slog.Logger
	// transact is set with --exactly-once.
	transact retrytopic.TransactFunc
	// noticed is signalled when loss is set. The lane must then be replaced.
	noticed wake.Signal
	loss    atomic.Pointer[park.LossError]
	// copyCheckedAt belongs to the goroutine that fetches.
	copyCheckedAt time.Time

	cancel  context.CancelFunc
	flushed chan struct{}
	running sync.WaitGroup
}

func (w *Worker) startRelay(parked *dispatch.Parked) *parkedRelay {
	r := &parkedRelay{
		group: w.parts.Settings.Group, partition: w.partition, parked: parked, topic: w.parts.RetryTopic, noticed: w.commandsChanged, flushed: make(chan struct{}),
		log: w.parts.Log.With("topic", w.partition.Topic, "partition", w.partition.Number), copyCheckedAt: time.Now(),
	}
	if w.parts.Settings.Publishing.ExactlyOnce {
		r.transact = parked.WriteInTransaction
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	r.running.Go(func() { r.write(ctx) })
	r.running.Go(func() { r.fetch(ctx) })
	return r
}

// lost returns the loss that the relay has noticed, or nil. The relay may be nil too.
func (r *parkedRelay) lost() *park.LossError {
	if r == nil {
		return nil
	}
	return r.loss.Load()
}

// stop follows the closing of the lane. It waits a little for the last writes, and fails if
// records that are done will come again.
func (r *parkedRelay) stop(ctx context.Context) error {
	if r.lost() == nil {
		wake.Sleep(ctx, flushTimeout, r.flushed)
	}
	r.cancel()
	r.running.Wait()
	count, why := r.parked.Undeleted()
	if count == 0 {
		return nil
	}
	if why == "" {
		why = "their tombstones were not written in time"
	}
	return fmt.Errorf("%d parked records of %v that are done will come again: %s", count, r.partition, why)
}

func (r *parkedRelay) write(ctx context.Context) {
	defer close(r.flushed)
	logged := ""
	for ctx.Err() == nil {
		round, retryAt, over := r.parked.TakeWrites()
		switch {
		case over:
			return
		case len(round.Writes) > 0:
			written, err := r.topic.Write(ctx, round, r.transact)
			if err != nil {
				return
			}
			r.parked.Written(written)
			logged = r.logRound(round, written, logged)
			if written.Loss != nil {
				// Without topic ids, further tries would grow the new log until it passed for the old.
				r.noteLoss(written.Loss)
				return
			}
		case retryAt.IsZero():
			select {
			case <-r.parked.WritesDue():
			case <-ctx.Done():
			}
		default:
			wake.Sleep(ctx, failingPace, nil)
			wake.Sleep(ctx, time.Until(retryAt), r.parked.WritesDue())
		}
	}
}

// logRound writes a line for the records that were parked for a failure, and one for a
// failed write unless it is the one that was logged last. It returns that.
func (r *parkedRelay) logRound(round park.Round, written park.Written, logged string) string {
	var first *park.Copy
	count, failure := 0, ""
	for i, result := range written.Results {
		switch c := round.Writes[i].Copy; {
		case result.Failure != "":
			failure = result.Failure
		case c != nil && c.Due != 0:
			if count++; first == nil {
				first = c
			}
		}
	}
	if first != nil {
		r.log.Info("parked", "records", count, "offset", first.ID.Offset, "id", first.ID.String(), "attempts", first.Attempts,
			"due", time.UnixMilli(first.Due).UTC(), "next_step", "`"+hint.Command("retries list", r.group)+"` has the reasons")
	}
	if failure != "" && failure != logged {
		r.log.Error("the retry topic cannot be written, so a record that is to be parked holds its partition's commit", "error", failure)
	}
	return failure
}

func (r *parkedRelay) fetch(ctx context.Context) {
	// All partitions verify at the same moments, so that their questions go to Kafka as one.
	nextVerify := func() time.Time { return time.Now().Truncate(verifyInterval).Add(verifyInterval) }
	troubled := false
	for verifyAt := nextVerify(); ctx.Err() == nil && r.lost() == nil; {
		if !time.Now().Before(verifyAt) {
			r.verify(ctx)
			verifyAt, troubled = nextVerify(), r.logTrouble(troubled)
			continue
		}
		wanted, askAt := r.parked.TakeDue(verifyAt)
		if len(wanted) == 0 {
			wake.Sleep(ctx, time.Until(askAt), r.parked.FetchDue())
			continue
		}
		fetched, err := r.fetchCopies(ctx, wanted)
		if err == nil {
			r.parked.Fetched(fetched)
			continue
		}
		r.parked.FetchFailed(wanted, r.topic.Explain(err))
		if r.lost() == nil {
			r.verify(ctx)
			wake.Sleep(ctx, fetchRetry, nil)
		}
	}
}

// logTrouble writes a line when due records are seen to be blocked, and one when that is over.
func (r *parkedRelay) logTrouble(before bool) (troubled bool) {
	switch why := r.parked.RetryTrouble(); {
	case why != "" && !before:
		r.log.Warn("parked records blocked", "reason", why)
	case why == "" && before:
		r.log.Info("parked records no longer blocked")
	default:
		return before
	}
	return !before
}

func (r *parkedRelay) fetchCopies(ctx context.Context, wanted []park.Wanted) ([]park.Fetched, error) {
	mark := r.parked.Mark()
	if mark == nil {
		return nil, nil // They have been skipped since.
	}
	fetched, err := r.topic.Fetch(ctx, r.partition, *mark, wanted)
	r.noteLoss(err)
	return fetched, err
}

// verify leaves any other failure than a loss to the next write or fetch.
func (r *parkedRelay) verify(ctx context.Context) {
	mark := r.parked.Mark()
	if mark == nil {
		return
	}
	err := r.topic.Verify(ctx, r.partition, *mark)
	// Without topic ids, a new log that other partitions have grown has the offsets of the old.
	if err == nil && mark.TopicID == "" && time.Since(r.copyCheckedAt) >= copyCheckInterval {
		r.copyCheckedAt = time.Now()
		if first, found := r.parked.FirstCopy(); found {
			_, err = r.topic.Fetch(ctx, r.partition, *mark, []park.Wanted{first})
		}
	}
	r.noteLoss(err)
}

func (r *parkedRelay) noteLoss(err error) {
	if loss, ok := errors.AsType[*park.LossError](err); ok {
		// One that a scan may not see is never replaced by one that it would.
		if !r.loss.CompareAndSwap(nil, loss) && loss.Displaced {
			r.loss.Store(loss)
		}
		r.noticed.Send()
	}
}

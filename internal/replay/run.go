package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/redrive"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/scan"
)

// reportInterval spares a quick search the encoding of its progress after every batch.
const reportInterval = 100 * time.Millisecond

// run is one pod's work on a replay. It takes one span at a time, and of that one batch, which
// bounds its memory and its share of the app.
type run struct {
	parts   Parts
	request Request
	report  func(Progress)

	// spans is what remains. progress.Rest is made from it.
	spans     []scan.Span
	progress  Progress
	matcher   *choose.Matcher
	reporting rate.Sometimes
	// describedAt is when the topics were last asked for.
	describedAt time.Time
}

// run goes on from an earlier pod's progress, if that is planned, and returns its own.
func (r *run) run(ctx context.Context, earlier Progress) (Progress, error) {
	r.progress, r.spans, r.reporting.Interval = earlier, earlier.spans(), reportInterval
	r.progress.Obstacle = ""
	err := r.begin(ctx)
	if err == nil && len(r.spans) > 0 {
		err = r.replaySpans(ctx)
	}
	return r.snapshot(), err
}

func (r *run) begin(ctx context.Context) error {
	if err := r.request.Check(); err != nil {
		return err
	}
	topics, err := r.describeTopics(ctx)
	if err != nil {
		return err
	}
	choice := r.request.Choice
	if !r.progress.Planned {
		if r.spans, err = r.parts.Planner.Plan(ctx, topics, choice); err != nil {
			return err
		}
		r.progress.Planned = true
	}
	if err := r.verifyLogs(topics); err != nil {
		return err
	}
	if choice.Limit > 0 {
		if choice.Limit -= r.progress.Chosen; choice.Limit <= 0 {
			r.spans = nil
		}
	}
	r.matcher, err = choose.NewMatcher(choice, r.parts.Decoder)
	return err
}

func (r *run) describeTopics(ctx context.Context) (map[string]cluster.Topic, error) {
	r.describedAt = time.Now()
	return r.parts.Topics(ctx)
}

// verifyLogs fails unless the spans' topics are the ones that were planned. Another's records
// would get the ids of those, and an app would drop them as repeats.
func (r *run) verifyLogs(topics map[string]cluster.Topic) error {
	for _, rest := range restOf(r.spans) {
		if topic, read := topics[rest.Topic]; !read || topic.Err != nil || r.parts.Planner.LogID(rest.Topic, topic) != rest.LogID {
			return refusal.Errorf(refusal.Aborted, "the topic %s was recreated during the replay, or the pod that took over cannot read it", rest.Topic)
		}
	}
	return nil
}

// verifyBatch is verifyLogs for what has just been read. librdkafka goes on in a recreated
// topic without an error, but no sooner than its backoff. A failure may be a passing one, so
// the next claim decides.
func (r *run) verifyBatch(ctx context.Context) error {
	if time.Since(r.describedAt) < fetch.ErrorBackoff {
		return nil
	}
	topics, err := r.describeTopics(ctx)
	if err == nil {
		err = r.verifyLogs(topics)
	}
	if err != nil {
		return handOverError{err}
	}
	return nil
}

func (r *run) replaySpans(ctx context.Context) error {
	r.tell()
	reader, err := r.parts.NewReader(len(r.spans))
	if err != nil {
		return err
	}
	defer reader.Close()
	for len(r.spans) > 0 && !r.matcher.Full() {
		span := &r.spans[0]
		var stopped error
		err := scan.Read(ctx, reader, *span, r.matcher, func(chosen []record.Record, next int64) error {
			if stopped = r.verifyBatch(ctx); stopped != nil {
				return stopped
			}
			if stopped = r.deliver(ctx, span, chosen); stopped == nil {
				span.From = next
				r.tell()
			}
			return stopped
		})
		switch {
		case err == nil:
			r.spans = r.spans[1:]
		case stopped != nil || !r.passExpired(ctx, span):
			return err
		}
	}
	r.spans = nil
	return nil
}

// passExpired moves a span past what retention has deleted since it was planned. It tells
// whether there was any.
func (r *run) passExpired(ctx context.Context, span *scan.Span) bool {
	logs, err := r.parts.Planner.Admin.Logs(ctx, []record.Partition{span.Partition})
	start := min(logs[span.Partition].Start, span.To)
	if err != nil || start <= span.From {
		return false
	}
	r.progress.Expired += start - span.From
	span.From = start
	return true
}

// deliver waits until the app has finished the records, and moves the span past those that it has.
func (r *run) deliver(ctx context.Context, span *scan.Span, records []record.Record) error {
	if r.request.DryRun || len(records) == 0 {
		r.progress.Chosen += int64(len(records))
		return nil
	}
	ids, offsets := span.IDs(), make([]int64, len(records))
	for i := range records {
		offsets[i] = records[i].Offset
		records[i].Origin = &record.Origin{ID: ids.Of(&records[i]), Offset: records[i].Offset, Replayed: true}
	}
	before, finished := r.progress, false
	err := r.parts.Deliverer.Deliver(ctx, map[record.Partition][]record.Record{span.Partition: records}, func(outcome redrive.Outcome) error {
		done, passed := outcome.Done[span.Partition], len(offsets)
		if finished = len(done)+int(outcome.Filtered) == len(offsets); !finished {
			passed = slices.IndexFunc(offsets, func(offset int64) bool {
				_, isDone := slices.BinarySearch(done, offset)
				return !isDone
			})
			span.From = offsets[passed]
		} else {
			span.From = offsets[passed-1] + 1
		}
		r.progress.Chosen, r.progress.Acked = before.Chosen+int64(passed), before.Acked+outcome.Acked
		r.progress.DeadLettered, r.progress.Filtered = before.DeadLettered+outcome.DeadLettered, before.Filtered+outcome.Filtered
		r.progress.Obstacle = outcome.Obstacle
		r.tell()
		if why := r.parts.ReadyToDeliver(); why != nil && !finished {
			return handOverError{why}
		}
		return nil
	})
	if errors.Is(err, command.ErrMoved) && ctx.Err() == nil {
		r.progress.Obstacle = appGone
	}
	if err == nil && !finished {
		return handOverError{errors.New("it has stopped delivering")}
	}
	return err
}

// handOverError frees the replay for another pod, and says why.
type handOverError struct{ error }

func (handOverError) Is(target error) bool { return target == command.ErrMoved }

func (r *run) tell() { r.reporting.Do(func() { r.report(r.snapshot()) }) }

func (r *run) snapshot() Progress {
	progress := r.progress
	progress.Rest = restOf(r.spans)
	if r.matcher != nil && r.matcher.Untested() != nil {
		progress.Untested = r.matcher.Untested().Error()
	}
	return progress
}

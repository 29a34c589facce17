package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

// skipWithParked skips a range in the source and then among the parked records, since a
// record can pass from the one to the other meanwhile. Each part has its own report, and
// the caller gets their sum.
func (w *Worker) skipWithParked(ctx context.Context, offsets record.Range, reason string) (*pb.Recovery, error) {
	if w.relay == nil {
		return w.skip(ctx, offsets, reason)
	}
	resume := w.relay.parked.SuspendFetching()
	defer resume()
	report, err := w.skip(ctx, offsets, reason)
	refused, _ := errors.AsType[*refusal.Error](err)
	// A range that runs past the log's end is refused whole. One that lies past it may name
	// records that were parked before a truncation.
	nothingThere := refused != nil && (refused.Kind == refusal.AlreadyDone || refused.Kind == refusal.OutOfRange && offsets.From >= w.lastLog().End)
	if err != nil && !nothingThere {
		return report, err
	}
	ofParked, failure := w.skipParked(ctx, offsets, reason)
	switch {
	case failure != nil:
		return nil, failure
	case ofParked == nil:
		return report, err
	case report == nil:
		return ofParked, nil
	}
	return w.skipReport(offsets, report.GetOffsetsLost()+ofParked.GetOffsetsLost(), report.GetDetail()+"; also, "+ofParked.GetDetail()), nil
}

// skipParked gives up the range's parked records, and succeeds once their tombstones are
// durable. Its report is nil if there are none.
func (w *Worker) skipParked(ctx context.Context, offsets record.Range, reason string) (report *pb.Recovery, err error) {
	parked, topic := w.relay.parked, w.parts.Settings.DeadLetterTopic
	withheld, ok := parked.BeginSkip(offsets)
	if !ok {
		return nil, refusal.Errorf(refusal.Unavailable, "the parked records in %s were not skipped, since %v is starting over; run the skip again", inclusive(offsets), w.partition)
	}
	passed, outcome := len(withheld), skipOutcome{}
	if topic != "" && passed > 0 {
		passed, outcome = w.deadLetterParked(ctx, withheld, reason)
	}
	if passed > 0 {
		detail := fmt.Sprintf("%s; %d parked%s", reason, passed, outcome.withoutLetters(topic, int64(passed)))
		report = w.skipReport(offsets, int64(passed), detail)
		// Reported first: a crash in between may repeat the records, but not hide their loss.
		w.parts.Report(report)
	}
	stored := parked.FinishSkip(withheld[:passed], withheld[passed:], outcome.written)
	if outcome.err != nil {
		report, err = nil, refusal.Errorf(refusal.Unavailable, "only %d of the %d parked records in %s were skipped: %s",
			passed, len(withheld), inclusive(offsets), explainSkip(outcome.err))
		if passed == 0 {
			return nil, err
		}
	}
	select {
	case <-stored:
		return report, err
	case <-time.After(skipStepTimeout):
	case <-ctx.Done():
	}
	_, why := parked.Undeleted()
	if err != nil {
		return nil, refusal.Errorf(refusal.Unavailable, "%v; those may be delivered again, since their tombstones are not written (%s)", err, why)
	}
	return nil, refusal.Errorf(refusal.Unavailable, "the parked records in %s of %v are passed here, but would be delivered after a restart or rebalance, "+
		"since their tombstones are not written (%s); run the skip again once the retry topic works", inclusive(offsets), w.partition, why)
}

// deadLetterParked writes the dead letters of as many of the records, from the first on, as it can.
func (w *Worker) deadLetterParked(ctx context.Context, withheld []park.Wanted, reason string) (passed int, outcome skipOutcome) {
	s := &skipWriter{letters: w.parts.NewLetterSink(), group: w.parts.Settings.Group}
	defer s.letters.Close()
	for wanted := range park.Chunks(withheld, 4*skipReadBytes) {
		fetched, err := w.relay.fetchCopies(ctx, wanted)
		if err != nil {
			s.err = errors.New(w.parts.RetryTopic.Explain(err))
			break
		}
		var letters []dispatch.DeadLetter
		for _, f := range fetched {
			if f.Copy != nil {
				letters = append(letters, dispatch.DeadLetterFor(f.Copy, reason))
			}
		}
		before := s.written + s.tooLarge
		if s.err = s.write(ctx, letters); s.err != nil {
			failed := letters[s.written+s.tooLarge-before].ID
			passed += slices.IndexFunc(wanted, func(w park.Wanted) bool { return w.ID.String() == failed })
			break
		}
		passed += len(wanted)
	}
	return passed, s.skipOutcome
}

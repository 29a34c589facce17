package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// skipReadBytes is about how much of a skipped range is in memory at once.
const skipReadBytes = 256 << 10

// skipOutcome is how far the dead letters of a skipped range have come.
type skipOutcome struct {
	// Each record of the range below end is written, is one of those that never can be, or
	// is left to the skip of the parked records.
	end                                int64
	written, tooLarge, damaged, parked int64
	// err is why end is not the range's.
	err error
}

// withoutLetters is what a report adds about the offsets that have no dead letter.
func (o skipOutcome) withoutLetters(topic string, lost int64) string {
	if topic == "" {
		return fmt.Sprintf("; %d without a dead letter, since there is no dead-letter topic", lost)
	}
	var causes []string
	if o.tooLarge > 0 {
		causes = append(causes, fmt.Sprintf("%d too large for %s", o.tooLarge, topic))
	}
	if o.damaged > 0 {
		causes = append(causes, fmt.Sprintf("%d damaged in the log", o.damaged))
	}
	if len(causes) == 0 {
		return ""
	}
	return fmt.Sprintf("; %d without a dead letter: %s", o.tooLarge+o.damaged, strings.Join(causes, ", "))
}

// skipWriter writes the dead letters of one skip, in offset order.
type skipWriter struct {
	skipOutcome
	skip    *dispatch.Skip
	letters deadletter.Sink
	group   string
	// start fetches the partition from an offset, and verify fails when what has
	// been fetched may be of another topic.
	start  func(offset int64) (Queue, error)
	verify func(context.Context) error
}

func (w *Worker) deadLetterSkipped(ctx context.Context, skip *dispatch.Skip, offsets record.Range) skipOutcome {
	s := &skipWriter{
		skipOutcome: skipOutcome{end: offsets.From}, skip: skip, letters: w.parts.NewLetterSink(), group: w.parts.Settings.Group,
		start: func(offset int64) (Queue, error) { return w.parts.Fetcher.Start(w.partition, offset, record.NoEpoch) },
		verify: func(ctx context.Context) error {
			_, err := w.parts.Topics.VerifyID(ctx, w.partition.Topic)
			return err
		},
	}
	defer s.letters.Close()
	s.err = s.writeAll(ctx)
	if s.err == nil {
		s.end = offsets.To
	}
	return s.skipOutcome
}

func (s *skipWriter) writeAll(ctx context.Context) error {
	// The producer copies what it is given.
	const lettersAtOnce = 1000
	for letters := range slices.Chunk(s.skip.DeadLetters, lettersAtOnce) {
		if err := s.write(ctx, letters); err != nil {
			return err
		}
	}
	for _, unread := range s.skip.Unread {
		for s.end = unread.From; s.end < unread.To; {
			if err := s.writeUnread(ctx, unread.To); err != nil {
				return err
			}
		}
	}
	return nil
}

// write writes dead letters. It stops at the first letter that failed and may work another time.
func (s *skipWriter) write(ctx context.Context, letters []dispatch.DeadLetter) error {
	if len(letters) == 0 {
		return nil
	}
	for i, failure := range s.letters.Write(ctx, deadletter.Labelled(s.group, letters)) {
		switch {
		case failure == "":
			s.written++
		case deadletter.IsTooLarge(failure):
			s.tooLarge++
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			return fmt.Errorf("the dead letter of offset %d cannot be written: %s", letters[i].Offset, failure)
		}
		s.end = letters[i].Offset + 1
	}
	return nil
}

// writeUnread moves end to the offset, or past the first damaged batch before it.
func (s *skipWriter) writeUnread(ctx context.Context, to int64) error {
	last, err := s.writeFetched(ctx, to)
	switch {
	case err != nil || s.end == to:
		return err
	case fetch.IsDamage(last.Err):
		return s.passDamage(ctx, last.ErrOffset, to)
	}
	return fmt.Errorf("offset %d cannot be fetched for its dead letter: %s; run the skip again, or pass records without dead letters with `sidecar offsets reset`",
		s.end, connect.Explain(last.Err))
}

// writeFetched writes the records from end up to the offset, or up to an error
// of the fetch, which is in the batch that it returns.
func (s *skipWriter) writeFetched(ctx context.Context, to int64) (fetch.Batch, error) {
	q, err := s.start(s.end)
	if err != nil {
		return fetch.Batch{}, err
	}
	defer q.Stop()
	for s.end < to {
		batch, err := nextBatch(ctx, q)
		if err == nil {
			err = s.verify(ctx)
		}
		if err != nil {
			return batch, err
		}
		var letters []dispatch.DeadLetter
		var parked []int64
		reached := batch.End
		for i, r := range batch.Records {
			switch {
			case r.Offset < s.end || r.Offset >= to:
			case s.skip.IsParked(&batch.Records[i]):
				parked = append(parked, r.Offset)
			default:
				letters = append(letters, s.skip.DeadLetterFor(&batch.Records[i]))
			}
			reached = max(reached, r.Offset+1)
		}
		if err = s.write(ctx, letters); err == nil {
			s.end = min(max(s.end, reached), to)
		}
		passed, _ := slices.BinarySearch(parked, s.end)
		s.parked += int64(passed)
		if err != nil {
			return batch, err
		}
		if batch.Err != nil {
			return batch, nil
		}
	}
	return fetch.Batch{}, nil
}

// passDamage moves end past the batch that failed at errOffset. librdkafka does
// not tell where a batch ends, so this searches for the last offset from which a
// fetch meets the same one. A failure that does not come again moves nothing.
func (s *skipWriter) passDamage(ctx context.Context, errOffset, to int64) error {
	from := s.end
	for step := int64(1); s.end < to; step = min(2*step, to-s.end) {
		probe := min(s.end+step-1, s.end+(to-s.end)/2)
		first, err := s.firstBatchAt(ctx, probe)
		switch {
		case err != nil:
			return err
		case len(first.Records) == 0 && fetch.IsDamage(first.Err) && first.ErrOffset == errOffset:
			s.damaged += probe + 1 - s.end
			s.end = probe + 1
		default:
			to = probe
		}
	}
	if s.end == from {
		return fmt.Errorf("a fetch at offset %d failed once as if the log were damaged; run the skip again", from)
	}
	return nil
}

func (s *skipWriter) firstBatchAt(ctx context.Context, offset int64) (fetch.Batch, error) {
	q, err := s.start(offset)
	if err != nil {
		return fetch.Batch{}, err
	}
	defer q.Stop()
	return nextBatch(ctx, q)
}

var errNothingFetched = errors.New("fetching the range for its dead letters yields nothing; check its leader, " +
	"whether it ends in an open transaction, and whether a batch is larger than -X receive.message.max.bytes")

// nextBatch waits for records, the log's end or an error of the fetch.
func nextBatch(ctx context.Context, q Queue) (fetch.Batch, error) {
	batch, err := fetch.AwaitBatchFor(ctx, q, skipReadBytes, stallAfter)
	if errors.Is(err, fetch.ErrNothingFetched) {
		err = errNothingFetched
	}
	return batch, err
}

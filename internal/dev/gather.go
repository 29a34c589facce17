package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/peek"
	"github.com/kafkasidecar/kafka-sidecar/internal/prepare"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// report reads what the stopped sidecar has left in Kafka. Its final statuses have the
// totals, and those from before it stopped have the reasons.
func (s *session) report(ctx context.Context, final, running []*pb.SubscriptionStatus) (*Report, error) {
	topics, err := s.kafka.Topics(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(topics)
	report := &Report{Published: []peek.Line{}}
	for i, sub := range s.cfg.Subscriptions {
		part, err := s.reportOn(ctx, sub, topics, final[i].GetTotals())
		if err != nil {
			return nil, err
		}
		if part.Left > 0 {
			part.explain(running[i])
		}
		report.add(part.Counts)
		report.Subscriptions = append(report.Subscriptions, part)
	}
	for _, topic := range topics {
		lines, err := s.published(ctx, topic)
		if err != nil {
			return nil, err
		}
		report.Published = append(report.Published, lines...)
	}
	return report, nil
}

func (s *session) reportOn(ctx context.Context, sub config.Subscription, topics []string, totals *pb.Totals) (SubscriptionReport, error) {
	letters, lettersErr := s.deadLetters(ctx, sub)
	copies, copiesErr := s.parked(ctx, sub)
	records, uncommitted, err := s.count(ctx, sub, topics)
	c := Counts{
		Records: records, Acked: totals.GetAcked(), Filtered: totals.GetFiltered(),
		DeadLettered: int64(len(letters)), Parked: int64(len(copies)),
	}
	c.Left = max(0, c.Records-c.Acked-c.Filtered-c.DeadLettered-c.Parked)
	if c.Left == 0 {
		// An ack counts only once it is committed, which it is not while its outputs cannot be written.
		c.Left, c.Acked = uncommitted, max(0, c.Acked-uncommitted)
	}
	return SubscriptionReport{Name: sub.Name, Counts: c, Failures: append(append([]Failure{}, letters...), copies...), Problems: []string{}},
		errors.Join(lettersErr, copiesErr, err)
}

// count returns how many records a subscription has to read, and how many of them its commits have not passed.
func (s *session) count(ctx context.Context, sub config.Subscription, topics []string) (records, uncommitted int64, err error) {
	committed := s.kafka.Committed(sub.Group)
	for _, topic := range topics {
		if !reads(s.cfg.Subscriptions, sub, topic) {
			continue
		}
		err = errors.Join(err, s.kafka.Read(ctx, topic, func(p record.Partition, _ string, r record.Record) {
			if !readsPartition(sub, p.Number) {
				return
			}
			if records++; r.Offset >= committed[p] {
				uncommitted++
			}
		}))
	}
	return records, uncommitted, err
}

func (s *session) deadLetters(ctx context.Context, sub config.Subscription) (letters []Failure, err error) {
	err = s.kafka.Read(ctx, sub.DeadLetterTopic, func(_ record.Partition, _ string, stored record.Record) {
		if label, _, ok := deadletter.Parse(stored); ok && label.Group == sub.Group {
			letters = append(letters, Failure{deadLettered, label.Partition.Topic, label.Partition.Number, label.Offset, label.Attempts, label.Reason})
		}
	})
	return slices.SortedFunc(slices.Values(letters), compareFailures), err
}

// parked returns the records whose last word in the retry topic is a copy.
func (s *session) parked(ctx context.Context, sub config.Subscription) ([]Failure, error) {
	byKey := map[string]Failure{}
	err := s.kafka.Read(ctx, sub.RetryTopic, func(_ record.Partition, _ string, stored record.Record) {
		delete(byKey, string(stored.Key))
		id, ours := park.ParseKey(sub.Group, stored.Key)
		if c, err := park.Decode(id, stored.Key, stored.Value); ours && err == nil {
			byKey[string(stored.Key)] = Failure{parked, c.Topic, c.ID.Partition, c.Record.Offset, c.Attempts, c.Reason}
		}
	})
	return slices.SortedFunc(maps.Values(byKey), compareFailures), err
}

func compareFailures(a, b Failure) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}

// explain adds what kept records from being done.
func (r *SubscriptionReport) explain(status *pb.SubscriptionStatus) {
	problems := append([]string{status.GetReason(), status.GetSchemaRegistry().GetProblem()}, status.GetProblems()...)
	for _, p := range status.GetPartitions() {
		switch blocked := p.GetBlocked(); {
		case blocked != nil:
			r.Failures = append(r.Failures, Failure{failing, p.GetTopic(), p.GetPartition(), blocked.GetOffset(), blocked.GetAttempts(), blocked.GetLastError()})
		case p.GetInFlight() > 0:
			problems = append(problems, fmt.Sprintf("the app has not answered for %s/%d offset %d", p.GetTopic(), p.GetPartition(), p.GetFirstOpenOffset()))
		default:
			problems = append(problems, p.GetReason())
		}
	}
	// A partition's reason often repeats the subscription's.
	for _, problem := range problems {
		repeats := func(known string) bool { return strings.Contains(known, problem) || strings.Contains(problem, known) }
		if problem != "" && !slices.ContainsFunc(r.Problems, repeats) {
			r.Problems = append(r.Problems, problem)
		}
	}
}

// published returns what a topic got after the seeds, if the app may publish to it.
func (s *session) published(ctx context.Context, topic string) (lines []peek.Line, err error) {
	sub := publisherOf(s.cfg.Subscriptions, topic)
	if sub == nil {
		return nil, nil
	}
	decoder, err := prepare.Open(config.Subscription{
		DecodeKey: sub.Publishing.EncodeKey, DecodeValue: sub.Publishing.EncodeValue, SchemaRegistry: sub.SchemaRegistry,
	}, s.log)
	if err != nil {
		return nil, err
	}
	defer decoder.FetchSchemas()()
	err = s.kafka.Read(ctx, topic, func(p record.Partition, id string, r record.Record) {
		if r.Offset >= s.seeded[p] {
			r.Prepared = decoder.Inspect(ctx, p, &r)
			lines = append(lines, peek.NewLine(p, id, &r))
		}
	})
	return lines, err
}

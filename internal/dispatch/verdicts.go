package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Settler routes the app's verdicts to the subscriptions that their ack ids came from.
type Settler []*Dispatcher

// verdictItem is one ack id of a verdict, and what has become of it.
type verdictItem struct {
	ackID
	// result stays Stale until a dispatcher knows the token.
	result delivery.Result
	// stored tells, with WaitForCommit, whether the ack reached Kafka.
	stored <-chan bool
}

// Settle applies one verdict to all the ids, and returns those for which it did not
// count. It fails with delivery.ErrMalformedAckID or delivery.ErrNoDeadLetterTopic, or
// with the context's error while it waits for a commit.
func (all Settler) Settle(ctx context.Context, ackIDs []string, v delivery.Verdict) ([]delivery.NotAccepted, error) {
	items, err := parseItems(ackIDs)
	if err != nil {
		return nil, err
	}
	if v.Verb == delivery.Reject && !all.canReject(items) {
		return nil, delivery.ErrNoDeadLetterTopic
	}
	for _, d := range all {
		d.settle(items, v)
	}
	if err := awaitAll(ctx, items); err != nil {
		return nil, err
	}
	return notAccepted(ackIDs, items), nil
}

func parseItems(ackIDs []string) ([]verdictItem, error) {
	items := make([]verdictItem, len(ackIDs))
	for i, text := range ackIDs {
		id, ok := parseAckID(text)
		if !ok {
			return nil, fmt.Errorf("the entry at index %d is %w; send the ackId of a record or batch as it came", i, delivery.ErrMalformedAckID)
		}
		items[i] = verdictItem{ackID: id, result: delivery.Stale}
	}
	return items, nil
}

// awaitAll waits for the items that wait for their commit.
func awaitAll(ctx context.Context, items []verdictItem) error {
	for i := range items {
		if items[i].stored == nil {
			continue
		}
		select {
		case stored := <-items[i].stored:
			if !stored {
				items[i].result = delivery.Stale
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func notAccepted(ackIDs []string, items []verdictItem) (refused []delivery.NotAccepted) {
	for i, item := range items {
		if item.result != delivery.Applied {
			refused = append(refused, delivery.NotAccepted{AckID: ackIDs[i], Cause: item.result})
		}
	}
	return refused
}

// canReject is false when an id belongs to a subscription without a dead-letter
// topic, and when no subscription has one.
func (all Settler) canReject(items []verdictItem) bool {
	possible := false
	for _, d := range all {
		if d.settings.DeadLetters {
			possible = true
		} else if d.ownsAny(items) {
			return false
		}
	}
	return possible
}

func (d *Dispatcher) ownsAny(items []verdictItem) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, item := range items {
		if d.lanes.byToken[item.token] != nil {
			return true
		}
	}
	return false
}

// settle applies the verdict to the items that name this dispatcher's notices or lanes.
func (d *Dispatcher) settle(items []verdictItem, v delivery.Verdict) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	for i := range items {
		item := &items[i]
		if item.token == d.notices.token {
			item.result = delivery.Unknown
			if v.Verb == delivery.Ack && d.notices.confirm(item.ref.Seq) {
				item.result = delivery.Applied
			}
		} else if lane := d.lanes.byToken[item.token]; lane != nil {
			lane.settleItem(item, verdict{Verdict: v}, now)
			lane.changed()
		}
	}
}

// verdict is the app's, and for an ack the unit that its records join, if it has outputs.
type verdict struct {
	delivery.Verdict
	unit *unit
}

// settleItem sets the item's result, and what it waits for. changed must follow.
func (l *Lane) settleItem(item *verdictItem, v verdict, now time.Time) {
	if !v.WaitForCommit {
		item.result = l.settle(item.ref, v, now)
		return
	}
	// The ledger may drop the delivery once it is acknowledged.
	through := l.lastOffsetOf(item.ref)
	var offsets []int64
	if l.parts.outbox != nil {
		offsets = l.ledger.OffsetsOf(item.ref)
	}
	if item.result = l.settle(item.ref, v, now); item.result == delivery.Applied {
		item.stored = l.awaitStored(offsets, through)
	}
}

func (l *Lane) settle(ref ack.Ref, v verdict, now time.Time) delivery.Result {
	if od := l.deliveries[ref.Seq]; od != nil {
		return od.session.applyVerdict(od, ref, v, now)
	}
	// The ledger no longer keeps the delivery, so these only find the result.
	if v.Verb == delivery.Ack {
		return l.acknowledge(ref, v.unit)
	}
	return l.ledger.Fail(ref, ack.Failure{}, now)
}

// applyVerdict takes a verdict on all or one of a delivery's records.
func (s *session) applyVerdict(od *openDelivery, ref ack.Ref, v verdict, now time.Time) delivery.Result {
	ledger, openBefore := od.lane.ledger, od.Open()
	var result delivery.Result
	switch v.Verb {
	case delivery.Ack:
		result = od.lane.acknowledge(ref, v.unit)
	case delivery.Reject:
		od.noteFailure(delivery.Refused)
		result = ledger.Reject(ref, record.CutReason(cmp.Or(v.Reason, "the app rejected the record")))
	case delivery.Nack:
		result = ledger.Fail(ref, s.nackFailure(od, v.Verdict), now)
	case delivery.Release:
		result = ledger.Fail(ref, s.failure(od, delivery.Returned, ""), now)
	case delivery.Extend:
		result = ledger.Extendable(ref)
		if result == delivery.Applied {
			s.setDeadline(od, durationOr(v.Verdict, s.parts.settings.AckDeadline), now)
		}
	}
	if result != delivery.Applied {
		return result
	}
	// One long request says nothing of the others.
	if s.requests == nil || v.Verb != delivery.Extend {
		s.noteProgress(od, now)
	}
	if od.Open() < openBefore && v.Verb != delivery.Release {
		od.tellBreaker(v.Verdict, now)
	}
	return result
}

func (s *session) nackFailure(od *openDelivery, v delivery.Verdict) ack.Failure {
	if v.Unavailable {
		return s.unavailableFailure(od, cmp.Or(v.Reason, "the app said that it is unavailable"), durationOr(v, 0))
	}
	failure := s.failure(od, delivery.Failed, cmp.Or(v.Reason, "the app nacked the record"))
	failure.Delay = v.Duration
	return failure
}

// noteProgress restarts deadlines, since the app has got as far as this delivery.
func (s *session) noteProgress(od *openDelivery, now time.Time) {
	if !od.finished {
		od.progressed(now)
		return
	}
	// The app is still at work that was taken back, so all that is open waits behind it.
	for next := s.oldest; next != nil; next = next.newer {
		if next.number > od.number {
			next.progressed(now)
			return
		}
	}
}

// tellBreaker passes on what a verdict on open records says about the endpoint.
func (od *openDelivery) tellBreaker(v delivery.Verdict, now time.Time) {
	switch {
	case v.Verb != delivery.Nack || !v.Unavailable:
		od.breaker.answered(od, v.Verb == delivery.Ack)
	case !od.singledOut():
		od.breaker.trip(od, cmp.Or(v.Reason, "it nacked a record as unavailable"), durationOr(v, 0), now)
	}
}

func durationOr(v delivery.Verdict, unset time.Duration) time.Duration {
	if v.Duration == nil {
		return unset
	}
	return *v.Duration
}

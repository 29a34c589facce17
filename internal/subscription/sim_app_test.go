package subscription_test

import (
	"context"
	"slices"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
)

// whole stands for all of a batch's records that have no verdict yet.
const whole = -1

// app stands beside one sidecar. What it holds outlasts that sidecar's restarts.
type app struct {
	*world
	webhook bool
	pod     *pod
	// session is nil while the app is away.
	session session
	held    []*heldBatch
}

type heldBatch struct {
	*delivery.Batch
	partition *partition
	pod       *pod
	tenure    int
	entries   []*entry
	// judged marks the records that have an accepted verdict, and acked those where it is an ack.
	judged, acked []bool
	// request is the session that waits for the webhook's answer, if one does.
	request *dispatch.RequestSession
	// calling says that an ack may wait for the outbox, so that the app cannot tell what is left.
	calling bool
}

// start brings back whichever of the sidecar and the app is gone.
func (a *app) start() {
	if a.pod == nil || locked(a.world, func() bool { return a.pod.dead || a.pod.exited }) {
		a.pod, a.session = a.startPod(), nil
		synctest.Wait()
	}
	if a.session == nil {
		a.session = a.open()
		synctest.Wait()
	}
}

// session is a stream or the webhook's session. NextBatch may return no batch.
type session interface {
	NextBatch(context.Context) (*delivery.Batch, error)
	Close()
}

type streamSession struct{ *dispatch.Stream }

func (s streamSession) NextBatch(ctx context.Context) (*delivery.Batch, error) {
	message, err := s.Next(ctx)
	return message.Batch, err
}

func (a *app) open() session {
	dispatcher := a.pod.sub.Dispatcher()
	if !a.webhook {
		return streamSession{dispatcher.OpenStream(delivery.StreamOptions{})}
	}
	requests := dispatcher.OpenRequests(delivery.RequestOptions{})
	requests.SetReachable(true)
	return requests
}

func (a *app) die() {
	if a.session != nil {
		a.change(func() { a.note("the app of %v dies", a.pod) })
		a.session.Close()
		a.session = nil
		synctest.Wait()
	}
}

// receive takes all the batches that are ready, and returns them.
func (a *app) receive() (batches []*heldBatch) {
	for a.session != nil && !locked(a.world, func() bool { return a.pod.dead }) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
		batch, err := a.session.NextBatch(ctx)
		cancel()
		if err != nil {
			break
		}
		synctest.Wait()
		if batch != nil {
			batches = append(batches, a.hold(batch))
		}
	}
	return batches
}

func (a *app) hold(batch *delivery.Batch) *heldBatch {
	const remembered = 10
	a.mu.Lock()
	defer a.mu.Unlock()
	b := &heldBatch{
		Batch: batch, partition: a.partitions[batch.Partition.Number], pod: a.pod, tenure: a.pod.tenures[batch.Partition.Number].number,
		judged: make([]bool, len(batch.Items)), acked: make([]bool, len(batch.Items)),
	}
	b.request, _ = a.session.(*dispatch.RequestSession)
	for i, item := range batch.Items {
		batch.Items[i].Record = new(*item.Record)
	}
	batch.Release()
	for _, item := range batch.Items {
		e := a.entryOf(item.Record)
		if e.partition != b.partition {
			b.partition.violate("%v delivers a record of %v", a.pod, e.partition.id)
		}
		b.entries = append(b.entries, e)
	}
	b.partition.note("%v delivers %v", a.pod, b.offsets(whole))
	if b.Items[0].Origin != nil {
		a.pod.reach("before " + retry)
	}
	if !a.pod.dead {
		b.partition.checkDelivery(b)
	}
	a.held = append(a.held[max(0, len(a.held)+1-remembered):], b)
	return b
}

// meant lists the places in the batch that a verdict on the ith is about.
func (b *heldBatch) meant(i int) (places []int) {
	for place, judged := range b.judged {
		if !judged && (i == whole || i == place) {
			places = append(places, place)
		}
	}
	return places
}

func (b *heldBatch) offsets(i int) (offsets []int64) {
	for _, place := range b.meant(i) {
		offsets = append(offsets, b.entries[place].Offset)
	}
	return offsets
}

var verbs = map[delivery.Verb]string{delivery.Ack: "acks", delivery.Nack: "nacks", delivery.Reject: "rejects", delivery.Extend: "extends"}

// say gives a verdict on a batch's ith record, to whichever sidecar runs now.
func (a *app) say(v delivery.Verdict, b *heldBatch, i int) {
	p, id := a.pod, b.AckID
	if i != whole {
		id = b.Items[i].AckID
	}
	a.mu.Lock()
	places, fenced, gone := b.meant(i), b.pod != p || b.tenure != p.tenures[b.Partition.Number].number, p.dead || b.calling
	published := places
	if i != whole {
		published = []int{i}
	}
	if !gone {
		b.calling = a.publishes() && (!v.WaitForCommit || len(places) > 0)
		b.partition.note("the app of %v %s %v from %v", p, verbs[v.Verb], b.offsets(i), b.pod)
		for _, place := range places {
			b.entries[place].done = b.entries[place].done || v.Verb == delivery.Ack && !fenced
		}
	}
	a.mu.Unlock()
	if gone {
		return
	}
	go func() {
		refused, err := p.settle(v, b, id, published)
		a.mu.Lock()
		defer a.mu.Unlock()
		b.calling = b.calling && v.WaitForCommit && len(places) == 0
		switch {
		case err != nil:
			a.violate("a verdict fails: %v", err)
		case len(refused) > 0 || p.dead:
		case fenced:
			a.violate("an ack id from an earlier assignment is accepted")
		case v.WaitForCommit:
			b.partition.checkStored(b, i)
		default:
			b.accepted(v.Verb, places)
			b.retried()
		}
	}()
	synctest.Wait()
}

func (b *heldBatch) retried() {
	if b.Items[0].Origin != nil {
		b.pod.reach("after " + retry)
	}
}

// checkStored follows an ack that repeats an earlier one, now waiting for its commit.
func (p *partition) checkStored(b *heldBatch, i int) {
	for place, e := range b.entries {
		if (i == whole || i == place) && b.acked[place] && !e.committed && slices.Contains(p.log.entries, e) {
			p.violate("an ack that waits for its commit returns before %v is committed", e)
		}
		if (i == whole || i == place) && b.acked[place] && e.stored != nil && !e.mayRepeat && !p.rewound {
			p.violate("an ack that waits for its commit returns while %v is parked", e)
		}
	}
}

func (b *heldBatch) accepted(verb delivery.Verb, places []int) {
	for _, place := range places {
		e := b.entries[place]
		b.judged[place], b.acked[place] = verb != delivery.Extend, verb == delivery.Ack
		if verb == delivery.Ack && b.pod.owns(b.partition) {
			// A record whose output is not durable may come again.
			e.settled, b.partition.checkpointExact = !e.partition.publishes(), false
		} else if verb == delivery.Nack && e.out == b {
			e.out = nil
		}
	}
}

// answer ends a webhook's request.
func (a *app) answer(b *heldBatch, answer delivery.Answer) {
	a.mu.Lock()
	if !b.pod.dead {
		b.partition.note("the app of %v answers %v with {Outcome:%d Reason:%s RetryAfter:%v Failures:%+v}",
			b.pod, b.offsets(whole), answer.Outcome, answer.Reason, answer.RetryAfter, answer.Failures)
		b.answered(answer)
		b.retried()
	}
	a.mu.Unlock()
	if answer.Outcome == delivery.Acked && answer.Failures == nil {
		answer.Outputs = b.outputs([]int{0})
	}
	b.request.Answer(b.Batch, answer)
	b.request = nil
	synctest.Wait()
}

func (b *heldBatch) answered(answer delivery.Answer) {
	inTime := b.Context.Err() == nil
	for _, place := range b.meant(whole) {
		listed := slices.ContainsFunc(answer.Failures, func(f delivery.Failure) bool { return f.Index == place })
		if answer.Outcome == delivery.Acked && !listed {
			b.entries[place].done = true
			if inTime {
				b.accepted(delivery.Ack, []int{place})
			}
		} else if inTime && answer.Outcome != delivery.Accepted && answer.Outcome != delivery.Cut {
			b.accepted(delivery.Nack, []int{place})
		}
		// After an answer that came late, a further verdict may or may not count.
		b.judged[place] = b.judged[place] || !inTime && listed
	}
}

// work handles all that is ready, until no more is.
func (a *app) work() {
	for batches := a.receive(); len(batches) > 0; batches = a.receive() {
		for _, b := range batches {
			a.handle(b)
		}
	}
}

// handle acknowledges the batch, unless its partition's own fault is in the way.
func (a *app) handle(b *heldBatch) {
	verb, outcome := delivery.Ack, delivery.Acked
	if locked(a.world, b.cannotSucceed) {
		verb, outcome = delivery.Nack, delivery.Failed
	}
	switch {
	case locked(a.world, func() bool { return b.partition.ownFault == appHangs }):
	case b.request != nil:
		a.answer(b, delivery.Answer{Outcome: outcome})
	default:
		a.say(delivery.Verdict{Verb: verb}, b, whole)
	}
}

func (b *heldBatch) cannotSucceed() bool {
	return b.partition.ownFault == appHangs || slices.Contains(b.entries, b.partition.failing) || b.hasFailingKey()
}

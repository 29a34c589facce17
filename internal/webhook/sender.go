// Package webhook posts records to the app as CloudEvents. It only moves
// requests and reports their answers: retries and commits are the dispatcher's.
package webhook

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// Session is the webhook's side of a dispatcher. It starts out unreachable.
type Session interface {
	batchSource
	noticeSource
	// SetReachable tells whether the app accepts connections.
	SetReachable(bool)
}

// Sender is the webhook of one subscription.
type Sender struct {
	sub       config.Subscription
	log       *slog.Logger
	files     *files
	endpoints *endpoints
	strays    *strays
	// notices is nil when the app wants none.
	notices *endpoint
	// replies is nil unless they are published.
	replies *replies
}

// New checks the webhook's settings and reads its files. It connects to nothing.
func New(sub config.Subscription, log *slog.Logger) (*Sender, error) {
	s := &Sender{sub: sub, log: log, strays: newStrays(sub.AckDeadline, log)}
	var err error
	if s.files, err = readFiles(sub.Webhook, log); err != nil {
		return nil, err
	}
	if s.endpoints, err = newEndpoints(sub); err != nil {
		return nil, err
	}
	if sub.Webhook.NoticesURL != "" {
		if s.notices, err = parseEndpoint(sub.Webhook.NoticesURL, sub.Webhook.Socket); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// PublishReplies has the answers' bodies published, under --reply-topic. It must come before Run.
func (s *Sender) PublishReplies(accept AcceptFunc) {
	if s.sub.Publishing.ReplyTopic != "" {
		s.replies = &replies{settings: s.sub.Publishing, accept: accept}
	}
}

// Run delivers the session's records until ctx ends, and then drops the requests
// that are still open. The session must have been opened with Options.
func (s *Sender) Run(ctx context.Context, session Session) {
	reachability := newReachability(session.SetReachable, s.log)
	client := newClient(ctx, s.files, s.strays, reachability.dialled)
	client.needsBodies = s.sub.Webhook.Format == config.FormatBatch || s.replies != nil
	pool := &senderPool{
		batches: session, client: client, hook: s.sub.Webhook, endpoints: s.endpoints, files: s.files, replies: s.replies,
		limit: int64(max(s.sub.MaxInFlight, 1)),
	}
	var running sync.WaitGroup
	running.Go(func() { pool.run(ctx) })
	running.Go(func() { reachability.watch(ctx, client, s.endpoints.servers) })
	running.Go(func() { s.files.watch(ctx) })
	if s.notices != nil {
		running.Go(func() { s.postNotices(ctx, session) })
	}
	running.Wait()
}

// Limitations says what makes the webhook slower than it could be, with the cure.
func (s *Sender) Limitations() []string { return s.strays.limitations() }

// Options is what the webhook needs of its session.
func (s *Sender) Options() delivery.RequestOptions {
	options := delivery.RequestOptions{Route: s.endpoints.url, Notices: s.notices != nil}
	if s.sub.Webhook.Format != config.FormatBatch {
		options.MaxBatch = 1
	}
	return options
}

// batchSource hands out batches and takes the answer to each.
type batchSource interface {
	NextBatch(ctx context.Context) (*delivery.Batch, error)
	Answer(*delivery.Batch, delivery.Answer)
}

// senderPool is the goroutines that send one request at a time each. It grows while
// all of them are busy, up to the limit.
type senderPool struct {
	batches   batchSource
	client    *client
	hook      *config.Webhook
	endpoints *endpoints
	files     *files
	replies   *replies
	limit     int64

	running sync.WaitGroup
	size    atomic.Int64
	idle    atomic.Int64
}

func (p *senderPool) run(ctx context.Context) {
	p.grow(ctx)
	p.running.Wait()
}

func (p *senderPool) grow(ctx context.Context) {
	if p.size.Load() < p.limit && p.size.Add(1) <= p.limit {
		p.idle.Add(1)
		p.running.Go(func() { p.send(ctx) })
	}
}

func (p *senderPool) send(ctx context.Context) {
	var req request
	for ctx.Err() == nil {
		batch, err := p.batches.NextBatch(ctx)
		if err != nil {
			return
		}
		if p.idle.Add(-1) == 0 {
			p.grow(ctx)
		}
		answer := p.post(&req, batch)
		req.reset()
		p.idle.Add(1)
		p.batches.Answer(batch, answer)
	}
}

func (p *senderPool) post(req *request, batch *delivery.Batch) delivery.Answer {
	to, err := p.endpoints.of(batch.Partition.Topic, batch.Items[0].Route())
	if err == nil {
		err = req.encode(p.hook.Format, to, batch)
	}
	if err != nil {
		return delivery.Answer{Outcome: delivery.Refused, Reason: err.Error()}
	}
	req.completeHead(p.files.current())

	reply, err := p.client.post(batch.Context, to.server, req)
	switch {
	case err == nil && p.replies != nil && outcomeOf(p.hook, reply.status) == delivery.Acked:
		return p.replies.answerFor(batch.Context, reply, &batch.Items[0])
	case err == nil:
		return answerFor(p.hook, reply, batch, req.eventIDs)
	case errors.Is(err, errNotSent):
		return delivery.Answer{Outcome: delivery.Unreachable, Reason: clean(err.Error())}
	case batch.Context.Err() != nil:
		return delivery.Answer{Outcome: delivery.Failed, Reason: "no answer before the deadline"}
	case errors.Is(err, errCut):
		return delivery.Answer{Outcome: delivery.Cut, Reason: clean(err.Error())}
	default:
		return delivery.Answer{Outcome: delivery.Failed, Reason: clean(err.Error())}
	}
}

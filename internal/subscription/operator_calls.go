package subscription

import (
	"context"
	"errors"
	"sync"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/dlq"
	"github.com/kafkasidecar/kafka-sidecar/internal/hint"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/skip"
)

var errNotConnected = refusal.Errorf(refusal.Unavailable, "the sidecar is not connected to Kafka, so nothing was done; `sidecar status` says why. "+
	"Give the command again in a moment, on another pod, or with --brokers, which sends it straight to Kafka")

// SetPaused stores the command for the whole group.
func (s *Subscription) SetPaused(ctx context.Context, paused bool) error {
	return s.call(ctx, func(ctx context.Context, g *generation) error {
		defer g.commands.ApplyPause()
		return g.clients.store.SetPaused(ctx, paused)
	})
}

// Skip gives up a range of one of the group's partitions. It does so itself where it can,
// which needs no checkpoints, and otherwise asks the partition's owner.
func (s *Subscription) Skip(ctx context.Context, r skip.Request) (report *pb.Recovery, err error) {
	err = s.call(ctx, func(ctx context.Context, g *generation) (err error) {
		unusable := g.clients.store.Unusable()
		if w, _ := g.readingWorker(r.Partition); w != nil {
			if report, err = w.Skip(ctx, r.Offsets, r.Reason); err == nil || !w.Stopping() || unusable {
				return err
			}
		}
		if unusable {
			return refusal.Errorf(refusal.WrongState, "this sidecar does not read %v, and without a usable checkpoint topic it cannot pass the skip on; `%s` names the member that does",
				r.Partition, hint.Command("offsets show", g.shared.settings.Group))
		}
		report, err = skip.Call(ctx, g.caller(), r)
		return err
	})
	return report, err
}

// RepairDeadLetters redrives or discards dead letters. See dlq.Queue.Repair.
func (s *Subscription) RepairDeadLetters(ctx context.Context, r dlq.Request, tell func(dlq.Progress) error) (result dlq.Progress, err error) {
	if s.shared.settings.DeadLetterTopic == "" {
		return result, refusal.Errorf(refusal.WrongState, "the subscription has no dead-letter topic; set --dead-letter-topic")
	}
	err = s.call(ctx, func(ctx context.Context, g *generation) (err error) {
		result, err = g.letters.Repair(ctx, g.caller(), r, unlessEnded(ctx, tell))
		return err
	})
	return result, err
}

// unlessEnded keeps a caller that has stopped reading its progress from holding up a stop.
// The goroutine that tells it may be left to end with its stream.
func unlessEnded[P any](ctx context.Context, tell func(P) error) func(P) error {
	return func(progress P) error {
		told := make(chan error, 1)
		go func() { told <- tell(progress) }()
		select {
		case err := <-told:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// call runs an operator's call on the current generation, whose clients stay open for
// it. The context that it passes ends when they are to close. Its errors are refusals.
func (s *Subscription) call(ctx context.Context, do func(context.Context, *generation) error) error {
	g, _ := s.get()
	if g == nil || g.ready.Load() == nil {
		return errNotConnected
	}
	ctx, end, open := g.calls.begin(ctx)
	if !open {
		return errNotConnected
	}
	defer end()
	err := do(ctx, g)
	switch _, refused := errors.AsType[*refusal.Error](err); {
	case err == nil || refused:
		return err
	case errors.Is(err, checkpoint.ErrUnusable):
		return refusal.Errorf(refusal.WrongState, "%v", err)
	case ctx.Err() != nil:
		return refusal.Errorf(refusal.Unavailable, "interrupted, since the call was cancelled or the sidecar is reconnecting or stopping")
	default:
		return refusal.Errorf(refusal.Unavailable, "%s", connect.Explain(err))
	}
}

// operatorCalls are the operators' calls that are using a generation's clients.
type operatorCalls struct {
	closing context.Context
	cancel  context.CancelFunc
	// mu keeps a call from beginning while close cancels the others.
	mu      sync.Mutex
	running sync.WaitGroup
}

func newOperatorCalls() *operatorCalls {
	c := &operatorCalls{}
	c.closing, c.cancel = context.WithCancel(context.Background())
	return c
}

// begin registers a call. It is false after close.
func (c *operatorCalls) begin(ctx context.Context) (call context.Context, end func(), open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing.Err() != nil {
		return nil, nil, false
	}
	c.running.Add(1)
	call, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(c.closing, cancel)
	return call, func() {
		unlink()
		cancel()
		c.running.Done()
	}, true
}

// close cancels the calls, and returns once all have ended.
func (c *operatorCalls) close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

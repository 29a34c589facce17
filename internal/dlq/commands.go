package dlq

import (
	"context"
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

const (
	// lock keeps redrives and discards apart, so that no letter is delivered twice or after its discard.
	lock = "dead letters"
	// leaveToOthers is how long a sidecar that was asked for a redrive, and is not ready, lets
	// another take it. After that it takes it itself, and waits for its app.
	leaveToOthers = 5 * time.Second
)

var (
	redriveKind = command.Kind[arguments, Progress]{Name: "redrive", Lock: lock}
	discardKind = command.Kind[arguments, Progress]{Name: "discard", Lock: lock}
)

// arguments are a stored format.
type arguments struct {
	Topic string `json:"topic"`
	// Ends has the end offset of each of its partitions when the command was given.
	Ends      []int64       `json:"ends"`
	Choice    choose.Choice `json:"choice"`
	FromStart bool          `json:"fromStart,omitempty"`
}

// Request is an operator's redrive or discard.
type Request struct {
	Discard bool
	Choice  choose.Choice
	// FromStart lets a redrive choose among redriven letters too. With no choice it makes
	// them all pending again.
	FromStart bool
	DryRun    bool
}

// Repair has one of the group's sidecars carry out the request, and tells the progress. A dry
// run only reads, so it runs here. The result is valid even beside an error.
func (q Queue) Repair(ctx context.Context, caller command.Caller, request Request, tell func(Progress) error) (Progress, error) {
	a, err := q.argumentsFor(ctx, request)
	if err != nil {
		return Progress{}, err
	}
	if request.DryRun {
		r := &repair{Queue: q, arguments: a, act: countChosen, report: tell}
		err := r.run(ctx)
		return r.progress, err
	}
	kind := redriveKind
	if request.Discard {
		kind = discardKind
	}
	var told *Progress
	reports, err := kind.Call(ctx, caller, command.Target{Topics: []string{a.Topic}}, a, func(reports []command.Report[Progress]) error {
		now, known := sum(reports)
		// The pod's first report may have been overwritten by its second.
		if known && told == nil {
			told = &Progress{Total: now.Total, Remaining: now.Total}
			if err := tell(*told); err != nil {
				return err
			}
		}
		if !known || now == *told || reports[len(reports)-1].Done {
			return nil
		}
		told = &now
		return tell(now)
	})
	progress, _ := sum(reports)
	return progress, err
}

func (q Queue) argumentsFor(ctx context.Context, request Request) (arguments, error) {
	a := arguments{Topic: q.Settings.DeadLetterTopic, Choice: request.Choice, FromStart: request.FromStart}
	switch _, err := q.newMatcher(request.Choice); {
	case err != nil:
		return a, err
	case request.Discard && request.FromStart:
		return a, refusal.Errorf(refusal.Invalid, "only a redrive can be from the start")
	}
	topic := q.OpenTopic()
	defer topic.Close()
	_, all, err := extents(ctx, topic)
	for _, extent := range all {
		a.Ends = append(a.Ends, extent.To)
	}
	return a, err
}

// sum adds up the work of the pods that ran a command one after the other.
func sum(reports []command.Report[Progress]) (total Progress, known bool) {
	for _, report := range reports {
		p := report.Value
		if p == nil {
			continue
		}
		// A later pod chooses again what an earlier one has left pending.
		total.Chosen = total.Acked + total.DeadLettered + total.Discarded + p.Chosen
		total.Acked, total.DeadLettered, total.Discarded = total.Acked+p.Acked, total.DeadLettered+p.DeadLettered, total.Discarded+p.Discarded
		total.Filtered, total.Obstacle, total.Ignored = p.Filtered, p.Obstacle, total.Ignored+p.Ignored
		total.Total, total.Remaining, known = max(total.Total, p.Total), p.Remaining, true
	}
	return total, known
}

// DiscardHandler carries out discards. It needs no app, so a shell can have one too.
func (q Queue) DiscardHandler() command.Handler {
	takes := func(a arguments, _ command.Offer) error { return q.checkTopic(a) }
	return discardKind.Handler(takes, func(ctx context.Context, job command.Job[arguments, Progress]) (Progress, error) {
		return q.runJob(ctx, job, discardChosen)
	})
}

// RedriveHandler carries out redrives. ready says why this sidecar should leave them to another.
func (q Queue) RedriveHandler(to Deliverer, ready func() error) command.Handler {
	takes := func(a arguments, offer command.Offer) error {
		if err := q.checkTopic(a); err != nil || offer.Local && offer.Waited >= leaveToOthers {
			return err
		}
		return ready()
	}
	return redriveKind.Handler(takes, func(ctx context.Context, job command.Job[arguments, Progress]) (Progress, error) {
		return q.runJob(ctx, job, redriveChosen(to))
	})
}

func (q Queue) checkTopic(a arguments) error {
	if a.Topic != q.Settings.DeadLetterTopic {
		return fmt.Errorf("its --dead-letter-topic is %q, not %q", q.Settings.DeadLetterTopic, a.Topic)
	}
	return nil
}

func (q Queue) runJob(ctx context.Context, job command.Job[arguments, Progress], act action) (Progress, error) {
	r := &repair{Queue: q, arguments: job.Arguments, writer: job.ID, act: act, report: func(p Progress) error {
		job.Report(p)
		return nil
	}}
	// An earlier pod may have done more than it has reported.
	if len(job.Earlier) > 0 && r.Choice.Limit > 0 {
		return Progress{}, refusal.Errorf(refusal.Aborted, "%s was interrupted, and to go on might pass the limit; see what is pending, and give the command again", job.Earlier[0].Pod)
	}
	// A pod counts the offsets only once it has stored that the redrives are forgotten.
	if before, _ := sum(job.Earlier); before.Total > 0 && r.Choice.IsEmpty() {
		r.FromStart = false
	}
	for _, earlier := range job.Earlier {
		if p := earlier.Value; p != nil && r.progress.Next.isBefore(p.Next) {
			r.progress.Next, r.progress.Filtered = p.Next, p.Next.Filtered
		}
	}
	err := r.run(ctx)
	return r.progress, err
}

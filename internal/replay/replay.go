// Package replay gives chosen records of the source topics to the app again. One pod of the
// group does it, as a command, and moves no offset.
package replay

import (
	"cmp"
	"context"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/redrive"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/scan"
)

// Request is what an operator asks for. Its JSON is a stored format.
type Request struct {
	Choice choose.Choice `json:"choice"`
	DryRun bool          `json:"dryRun,omitzero"`
}

// Check refuses a request that can never work.
func (r Request) Check() error {
	switch _, err := choose.NewMatcher(r.Choice, nil); {
	case err != nil:
		return refusal.Errorf(refusal.Invalid, "%v", err)
	case r.Choice.Since.IsZero():
		return refusal.Errorf(refusal.Invalid, "--since is required: an age such as 1h, an RFC 3339 time, or earliest for all that the topics hold")
	case r.Choice.Reason != "":
		return refusal.Errorf(refusal.Invalid, "a reason chooses failed records; records of the source topics have none")
	}
	return nil
}

var kind = command.Kind[Request, Progress]{Name: "replay"}

// Call has one of the group's pods replay, and tells its progress. The last that it tells
// is done, unless it returns an error.
func Call(ctx context.Context, caller command.Caller, request Request, tell func(*pb.ReplayResponse) error) error {
	if err := request.Check(); err != nil {
		return err
	}
	reports, err := kind.Call(ctx, caller, command.Target{}, request, func(reports []command.Report[Progress]) error {
		if progress := furthest(reports); progress.Remaining() > 0 {
			return tell(progress.response())
		}
		return nil
	})
	if err != nil {
		return err
	}
	result := furthest(reports)
	last, incomplete := result.response(), result.incomplete()
	last.Done = incomplete == nil
	return cmp.Or(tell(last), incomplete)
}

// Parts is what a pod's replays are handed.
type Parts struct {
	// Topics describes those that the subscription reads.
	Topics  func(context.Context) (map[string]cluster.Topic, error)
	Planner scan.Planner
	// NewReader makes a client for one replay, since the live flow's is reading the same partitions.
	NewReader func(spans int) (scan.Reader, error)
	// Decoder is nil when nothing is decoded.
	Decoder choose.Decoder
	// ReadyToDeliver says why this pod's app cannot take records. It does not block.
	ReadyToDeliver func() error
	Deliverer      interface {
		Deliver(context.Context, map[record.Partition][]record.Record, func(redrive.Outcome) error) error
	}
}

// Handler carries out replays on this pod.
func Handler(parts Parts) command.Handler {
	takes := func(request Request, _ command.Offer) error {
		if request.Choice.HasUnknownPart {
			return request.Check() // A pod of a later release may take it.
		}
		if request.DryRun {
			return nil
		}
		return parts.ReadyToDeliver()
	}
	return kind.Handler(takes, parts.runJob)
}

// runJob ends a replay at which one app after another dies. Each pod counts a record's
// attempts anew, so one that crashes the app would otherwise go round the group for ever.
func (parts Parts) runJob(ctx context.Context, job command.Job[Request, Progress]) (Progress, error) {
	const mostAppsLost = 3
	r := &run{parts: parts, request: job.Arguments, report: job.Report}
	progress, err := r.run(ctx, furthest(job.Earlier))
	if next := progress.response().GetNext(); next != nil && progress.Obstacle == appGone && 1+appsLostAt(progress, job.Earlier) >= mostAppsLost {
		err = refusal.Errorf(refusal.Aborted, "the app has gone away %d times at %s/%d at offset %d, so that record or one soon after it may crash it; leave it out with --where",
			mostAppsLost, next.GetTopic(), next.GetPartition(), next.GetOffset())
	}
	return progress, err
}

package prepare

import (
	"context"
	"log/slog"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
)

// retryInterval is how often the lanes are asked for unprepared records unprompted. That finds
// the memory that other lanes have freed. Records that await a schema come again with Changed.
const retryInterval = time.Second

// Lanes is a dispatch.Dispatcher.
type Lanes interface {
	UnpreparedDue() <-chan struct{}
	TakeUnprepared() (dispatch.Unprepared, bool)
	Prepared(dispatch.Unprepared)
	PrepareAgain()
	Unprepared() int
}

// Run prepares the records that have entered their lanes unprepared, until the context
// ends: those that await a schema, and those that no worker has read, such as a redrive's.
func (p *Preparer) Run(ctx context.Context, lanes Lanes, log *slog.Logger) {
	defer p.FetchSchemas()()
	var schemasChanged <-chan struct{}
	if p.decoder.schemas != nil {
		schemasChanged = p.decoder.schemas.Changed()
	}
	// This list only logs. The status has the registry's problem in a field of its own.
	logged := problem.NewList(log)
	var retry <-chan time.Time
	for {
		for ctx.Err() == nil {
			due, ok := lanes.TakeUnprepared()
			if !ok {
				break
			}
			p.prepareWithin(due.Partition, due.Records, due.Room)
			for _, r := range due.Records {
				if r.Prepared.Cost() > 0 {
					r.Prepared.InLane = true
				}
			}
			lanes.Prepared(due)
		}
		if retry == nil && lanes.Unprepared() > 0 {
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-lanes.UnpreparedDue():
		case <-schemasChanged:
			logged.Set(problem.SchemaRegistry, p.decoder.schemas.Status().Problem)
			lanes.PrepareAgain()
		case <-retry:
			retry = nil
		}
	}
}

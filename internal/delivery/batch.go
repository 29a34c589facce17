// Package delivery holds the plain types that pass between the dispatcher and the
// two transports. A transport moves messages and reports answers; it never retries
// a record and never commits.
package delivery

import (
	"context"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Batch is records of one partition on their way to the app.
type Batch struct {
	Partition record.Partition
	AckID     string
	Items     []Item
	// Lane names the sequence that the batch is part of, and Follows says that earlier batches
	// of it are open. They are set in partition order, for a stream that asks for Lanes,
	// but not for redriven or parked records.
	Lane    string
	Follows bool
	// Context is set for a request. It ends when the deadline, which Extend moves,
	// has passed or the partition is gone: drop the request then.
	Context context.Context
	// Blocks is the records' memory, which the batch holds.
	Blocks []*record.Block
}

// Release lets the records' memory be used again. A transport may call it once it has copied them.
func (b *Batch) Release() {
	for _, block := range b.Blocks {
		block.Release()
	}
	b.Blocks = nil
}

// Item is one record of a batch.
type Item struct {
	*record.Record
	ID      string
	AckID   string
	Attempt int32
	// Traceparent is the context of the sidecar's own span, when it has one.
	Traceparent string
}

// Observer sees batches go out, for traces and timings. It may set an item's
// Traceparent. The function that it returns, if any, is called once and must not
// block: with "" when all the records were acknowledged, else with the ErrorType
// of the batch's first failure.
type Observer func(*Batch) (ended func(errorType string))

// Package sidecar is the Go client of kafka-sidecar. An app gives it a handler, and the
// handler gets each Kafka record:
//
//	err := sidecar.Run(func(ctx context.Context, record *sidecar.Record) error {
//		var order Order
//		if err := record.JSON(&order); err != nil {
//			return sidecar.Reject(err)
//		}
//		return ship(ctx, order)
//	})
//
// Returning nil acknowledges the record, and an error has it retried. Topics, ordering,
// retries and dead letters are settings of the sidecar.
//
// The client reconnects, runs handlers side by side as far as the ordering allows, batches
// acks, extends deadlines, and finishes its work at a rebalance or a stop. A record can
// still come twice, as after a crash, so use [Record.ID] as an idempotency key.
//
// To test a handler, call it with a [Record]. That needs no sidecar.
package sidecar

package dispatch

import (
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// batchOf makes the batch of a delivery that has just been taken. All its ids are cut
// from one string, which saves two allocations a record.
func (l *Lane) batchOf(taken *ack.Delivery) *delivery.Batch {
	const usualIDs = 72
	var all strings.Builder
	all.Grow(usualIDs*taken.Len() + 32)
	keep := func(id []byte) string {
		all.Write(id)
		return all.String()[all.Len()-len(id):]
	}
	var ackScratch, idScratch [usualIDs]byte
	batchID := appendBatchID(ackScratch[:0], l.token, taken.Seq)
	batch := &delivery.Batch{
		Partition: l.partition, AckID: keep(batchID), Items: make([]delivery.Item, taken.Len()), Blocks: taken.HoldBlocks(),
	}
	for i := range batch.Items {
		item := &batch.Items[i]
		item.Record, item.Attempt = taken.Record(i)
		item.ID = keep(l.ids.Append(idScratch[:0], item.Record))
		item.AckID = keep(appendRecordID(batchID, item.Offset))
	}
	return batch
}

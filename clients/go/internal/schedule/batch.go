package schedule

import (
	"sync/atomic"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// batch is a batch that the client holds.
type batch struct {
	*wire.Batch
	// emitted has the outputs of each record. The first job that has any makes it.
	emitted atomic.Pointer[[][]wire.Output]
}

// setOutputs is for a job's goroutine.
func (b *batch) setOutputs(index int, outputs []wire.Output) {
	if b.emitted.Load() == nil {
		b.emitted.CompareAndSwap(nil, new(make([][]wire.Output, len(b.Records))))
	}
	(*b.emitted.Load())[index] = outputs
}

func (b *batch) logAttrs(index int) []any {
	return []any{"topic", b.Topic, "partition", b.Partition, "offset", b.Records[index].Offset()}
}

// span is the records of a batch from one index up to, but not including, another.
type span struct {
	batch    *batch
	from, to int
}

func (s span) len() int { return s.to - s.from }

func (s span) offset(position int) int64 { return s.batch.Records[s.from+position].Offset() }

// outputs returns those of each of the records, which have succeeded. It is nil if the batch has none.
func (s span) outputs() [][]wire.Output {
	if emitted := s.batch.emitted.Load(); emitted != nil {
		return (*emitted)[s.from:s.to]
	}
	return nil
}

// ackIDs names the records, by the batch's own id if they are all of it.
func (s span) ackIDs() []string {
	if s.len() > 1 && s.len() == len(s.batch.Records) {
		return []string{s.batch.AckID}
	}
	ids := make([]string, s.len())
	for i := range ids {
		ids[i] = s.batch.Records[s.from+i].AckID()
	}
	return ids
}

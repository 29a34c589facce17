package fetch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	rangeBatchBytes = 256 << 10
	// rangeTimeout is how long a partition that has more may yield nothing.
	rangeTimeout = 30 * time.Second
)

// ReadRange passes on the records that a partition has in a range of offsets, a few at a
// time and never none. The range must end at or below the log's end.
func (r *Reader) ReadRange(ctx context.Context, p record.Partition, offsets record.Range, each func([]record.Record) error) error {
	if offsets.From >= offsets.To {
		return nil
	}
	queue, err := r.Start(p, offsets.From, record.NoEpoch)
	if err != nil {
		return fmt.Errorf("read %v: %w", p, err)
	}
	defer connect.TrimHeap()
	defer queue.Stop()
	for {
		batch, err := AwaitBatchFor(ctx, queue, rangeBatchBytes, rangeTimeout)
		if errors.Is(err, ErrNothingFetched) {
			return fmt.Errorf("read %v: nothing came for %v", p, rangeTimeout)
		} else if err != nil {
			return err
		}
		records, last := batch.Records, batch.AtEnd && batch.End >= offsets.To
		for len(records) > 0 && records[len(records)-1].Offset >= offsets.To {
			records, last = records[:len(records)-1], true
		}
		if len(records) > 0 {
			last = last || records[len(records)-1].Offset == offsets.To-1
			if err := each(records); err != nil {
				return err
			}
		}
		switch {
		case last:
			return nil
		case batch.Err != nil:
			return fmt.Errorf("read %v: %w", p, batch.Err)
		}
	}
}

package fetch

import (
	"context"
	"sync/atomic"
	"time"
)

// queueUse is what the reads of a queue tell of the memory that it holds.
type queueUse struct {
	// recordCost is the memory of an average record of the last read.
	recordCost atomic.Int64
	// readSinceEmpty is memory that may still be held, since a response is freed with its last record.
	readSinceEmpty atomic.Int64
	// wakeUps counts them, and emptyAfter is how many had come when the queue was found empty, or -1.
	wakeUps, emptyAfter atomic.Int64
}

// knownEmpty spares asking librdkafka about thousands of quiet partitions.
func (u *queueUse) knownEmpty() bool { return u.emptyAfter.Load() == u.wakeUps.Load() }

// note takes a batch, and the count of wake-ups from before it was read.
func (u *queueUse) note(batch Batch, wakeUps int64) {
	if records := int64(len(batch.Records)); records > 0 {
		u.recordCost.Store(batch.Cost / records)
	}
	if u.readSinceEmpty.Add(batch.Cost); batch.Emptied {
		u.readSinceEmpty.Store(0)
		u.emptyAfter.Store(wakeUps)
	} else {
		u.emptyAfter.Store(-1)
	}
}

// held estimates the memory of a queue of so many records, given that of an average
// record of all queues and that of the largest response.
func (u *queueUse) held(records, recordCost, response int64) int64 {
	if records == 0 {
		return 0
	}
	return records*max(recordCost, u.recordCost.Load()) + min(u.readSinceEmpty.Load(), response)
}

// heldByQueues estimates the memory of all queues. The caller holds r.mu.
func (r *Reader) heldByQueues(recordCost, response int64) (memory int64) {
	for _, q := range r.queues {
		if q.open && !q.use.knownEmpty() {
			memory += q.use.held(q.native.length(), recordCost, response)
		}
	}
	return memory
}

// checkQueues resizes the fetches while they grow, far more often than statistics come.
func (r *Reader) checkQueues(ctx context.Context) {
	for {
		select {
		case <-r.growing:
		case <-ctx.Done():
			return
		}
		time.Sleep(queueCheck)
		r.tune(func(t *tuner) { t.resize(time.Now()) })
	}
}

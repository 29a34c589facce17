package fetch

import "time"

// queueLimit says at how many queued records a partition stops fetching. librdkafka decides
// on the next fetch right after a response. So with a queue that is shorter than a fetch, a
// busy partition is left out of every other one, and waits while the broker holds that for
// the quiet ones. Few busy partitions can each afford a queue that is longer.
type queueLimit struct {
	budget Budget
	// memory is what a queue may take, and recordCost what an average recent record does.
	memory, recordCost int64
}

func newQueueLimit(budget Budget) queueLimit { return queueLimit{budget: budget, memory: budget.Queue} }

// observe takes whether fetches have grown, which they do into the same memory.
func (l *queueLimit) observe(recent interval, recordCost int64, fetchesGrew bool) {
	busy := 0
	for _, p := range recent.partitions {
		if p.lags() || p.QueuedRecords > 0 {
			busy++
		}
	}
	l.recordCost, l.memory = recordCost, l.budget.longQueue()
	// After a quiet time, records may come to all partitions at once.
	if fetchesGrew || busy == 0 || busy > l.budget.FetchSlots/4 {
		l.shorten()
	}
}

func (l *queueLimit) shorten() { l.memory = l.budget.Queue }

func (l *queueLimit) records() int64 { return max(1, l.memory/max(l.recordCost, nativeOverhead)) }

// queueBackoff is how long a partition with a full queue is not fetched. Like the wait, it
// must be shorter than the queue lasts.
func queueBackoff(wait time.Duration) time.Duration {
	return min(max(wait/2, time.Millisecond), 5*time.Millisecond)
}

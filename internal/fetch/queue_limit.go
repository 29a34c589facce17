package fetch

import "time"

// affordsLongQueues tells whether queues may hold more than a fetch. librdkafka decides on the
// next fetch right after a response. So with a shorter queue a busy partition is left out of
// every other one, and waits while the broker holds that for the quiet ones.
func affordsLongQueues(recent interval, budget Budget) bool {
	busy := 0
	for _, p := range recent.partitions {
		if p.lags() || p.QueuedRecords > 0 {
			busy++
		}
	}
	// After a quiet time, records may come to all partitions at once.
	return busy > 0 && busy <= budget.FetchSlots/4
}

// queueLimit is at how many queued records a partition stops fetching.
func (t *tuner) queueLimit() int64 {
	memory := t.budget.Queue
	if t.longQueues {
		memory = t.budget.longQueue()
	}
	return max(1, memory/max(t.fetchGrowth.recordCost, nativeOverhead))
}

// queueBackoff is how long a partition with a full queue is not fetched. Like the wait, it
// must be shorter than the queue lasts.
func queueBackoff(wait time.Duration) time.Duration {
	return min(max(wait/2, time.Millisecond), 5*time.Millisecond)
}

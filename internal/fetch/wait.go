package fetch

import "time"

const (
	shortestWait = 2 * time.Millisecond
	usualWait    = 100 * time.Millisecond
	idleWait     = 500 * time.Millisecond
	// Each fetch names every partition, so from so many on an idle reader waits twice as long.
	veryManyPartitions = 1000
	// idleAfter is the silence after which waits are idleWait.
	idleAfter = time.Second
)

// waitByRate says how long a broker may hold a fetch that finds nothing. A
// partition whose queue is full is left out of the next fetch, and must sit it
// out. Beside quiet partitions it would get only one response in each wait.
type waitByRate struct {
	// queue is what a partition has left when it may fetch again.
	queue int64
	// busyAt is when records last came, or a partition started.
	busyAt time.Time
	// ranEmpty says that, since the last statistics, a queue has not outlasted the wait.
	// The rate then shows the wait's limit and not the app's.
	ranEmpty bool
}

// observe returns a wait that the queue outlasts at the present rate.
func (p *waitByRate) observe(recent interval) time.Duration {
	if p.ranEmpty {
		p.ranEmpty, p.busyAt = false, recent.end
		return shortestWait
	}
	if memory := recent.memory(); memory > 0 {
		p.busyAt = recent.end
		lasts := recent.length.Seconds() * float64(p.queue) / float64(memory)
		return max(shortestWait, time.Duration(min(lasts, usualWait.Seconds())*float64(time.Second)))
	}
	if recent.end.Sub(p.busyAt) < idleAfter {
		return usualWait
	}
	if len(recent.partitions) >= veryManyPartitions {
		return 2 * idleWait
	}
	return idleWait
}

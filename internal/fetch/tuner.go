package fetch

import (
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// interval is what happened between two statistics.
type interval struct {
	end    time.Time
	length time.Duration
	traffic
	// wait is the longest that a broker may have held a fetch.
	wait       time.Duration
	brokers    map[int32]brokerInterval
	partitions map[record.Partition]partitionStats
}

type brokerInterval struct {
	fetches int64
	// held is the most answers that can have taken the whole wait.
	held int64
	// full says that the responses had little room to spare.
	full bool
	// quickest is the time of the quickest answer, and 0 if there was none.
	quickest  time.Duration
	throttled bool
}

func (i interval) fetches() (count int64) {
	for _, broker := range i.brokers {
		count += broker.fetches
	}
	return count
}

// userLimits are the user's own settings for fetches. Each is 0 unless it is set,
// but for wait, of which fixedWait tells.
type userLimits struct {
	fetchBytes, partitionBytes, receiveBytes int64
	wait                                     time.Duration
	fixedWait                                bool
}

// tuner chooses the settings of fetches from the client's statistics. It does no I/O.
type tuner struct {
	budget      Budget
	user        userLimits
	fetchSize   fetchSize
	fetchGrowth fetchGrowth
	waitByRate  waitByRate
	starvation  starvation
	longQueues  bool
	// heldByQueues measures them now, given the memory of a record and of the largest response.
	heldByQueues func(recordCost, response int64) int64
	// wait is the one to use now, and formerWait the one before it.
	wait, formerWait time.Duration

	last   readerStats
	lastAt time.Time
	// unreadable is why the last statistics were of no use.
	unreadable error
}

func newTuner(budget Budget, user userLimits, heldByQueues func(recordCost, response int64) int64, now time.Time) *tuner {
	t := &tuner{
		budget: budget, user: user, fetchSize: fetchSize{target: budget.Fetch, ceiling: budget.largestFetch()}, fetchGrowth: newFetchGrowth(budget),
		waitByRate: waitByRate{queue: budget.Queue}, heldByQueues: heldByQueues, wait: usualWait, lastAt: now,
	}
	if user.fetchBytes > 0 {
		t.fetchSize.ceiling = min(t.fetchSize.ceiling, user.fetchBytes)
	}
	if user.receiveBytes > 0 {
		// A response that is larger than this ends the connection.
		t.fetchSize.ceiling = min(t.fetchSize.ceiling, user.receiveBytes/2)
	}
	if user.fixedWait {
		t.wait = user.wait
	}
	return t
}

// observe adjusts the fetch size and the wait to the results of parseReaderStats.
func (t *tuner) observe(stats readerStats, err error, now time.Time) {
	t.unreadable = err
	if err != nil {
		t.fetchGrowth.wanted, t.fetchSize.extra = 0, min(0, t.fetchSize.extra)
		t.longQueues = false
		return
	}
	t.adjust(t.intervalUntil(stats, now))
	t.last, t.lastAt = stats, now
}

// observeIdle stands in for statistics that were not parsed, since nothing has arrived.
// It keeps the silence out of the rate of the records that come next, and soon ends the
// growth of fetches, for which every queue is measured a hundred times a second.
func (t *tuner) observeIdle(now time.Time) {
	t.lastAt = now
	if t.fetchGrowth.growing() && now.Sub(t.waitByRate.busyAt) >= idleAfter {
		t.fetchGrowth.wanted = 0
		t.resize(now)
	}
}

// waitCanShorten tells whether observeEmptyQueue would change anything.
func (t *tuner) waitCanShorten() bool {
	return !t.user.fixedWait && t.wait > max(shortestWait, t.starvation.wait)
}

// observeEmptyQueue shortens the wait at once, since the app waits for a partition with a backlog.
func (t *tuner) observeEmptyQueue() {
	if t.waitCanShorten() {
		t.waitByRate.ranEmpty = true
		t.formerWait, t.wait = max(t.formerWait, t.wait), max(shortestWait, t.starvation.wait)
	}
}

// properties returns the present choices, by librdkafka's names.
func (t *tuner) properties() map[string]int64 {
	return map[string]int64{
		"fetch.max.bytes":        t.fetchSize.size(),
		"fetch.wait.max.ms":      t.wait.Milliseconds(),
		"fetch.queue.backoff.ms": queueBackoff(t.wait).Milliseconds(),
		"queued.min.messages":    t.queueLimit(),
	}
}

func (t *tuner) intervalUntil(stats readerStats, now time.Time) interval {
	recent := interval{
		end: now, length: now.Sub(t.lastAt), traffic: stats.since(t.last.traffic), wait: max(t.wait, t.formerWait),
		brokers: map[int32]brokerInterval{}, partitions: stats.partitions,
	}
	before := t.last.brokers
	for id, broker := range stats.brokers {
		b := brokerInterval{fetches: max(0, broker.Requests.Fetch-before[id].Requests.Fetch), throttled: broker.Throttle.Max > 0}
		b.full = recent.Records > 0 && broker.WireBytes-before[id].WireBytes >= b.fetches*t.smallestSize()/2
		if broker.RoundTrip.Count > 0 {
			b.quickest = time.Duration(broker.RoundTrip.Min) * time.Microsecond
		}
		if wait := max(1, t.wait.Microseconds()); broker.RoundTrip.Max >= wait {
			b.held = min(broker.RoundTrip.Sum/wait, broker.RoundTrip.Count)
		}
		recent.brokers[id] = b
	}
	return recent
}

// smallestSize is the least that a recent fetch can have asked for.
func (t *tuner) smallestSize() int64 {
	smallest := t.fetchSize
	smallest.extra = 0
	if t.fetchGrowth.distant() {
		smallest.target = t.fetchGrowth.least()
	}
	return smallest.size()
}

// resize fits the fetches to the memory that the queues leave.
func (t *tuner) resize(now time.Time) {
	g, held := &t.fetchGrowth, int64(0)
	if g.distant() {
		held = t.heldByQueues(g.recordCost, g.largest.value())
	}
	t.fetchSize.extra = g.resize(held, now) - t.fetchSize.target
}

func (t *tuner) adjust(recent interval) {
	t.starvation.observe(recent)
	t.fetchSize.observe(recent)
	t.fetchGrowth.observe(recent)
	t.resize(recent.end)
	// Fetches that grow take the same memory.
	t.longQueues = !t.fetchGrowth.growing() && affordsLongQueues(recent, t.budget)
	if !t.user.fixedWait {
		t.formerWait, t.wait = t.wait, max(t.waitByRate.observe(recent), t.starvation.wait)
	}
}

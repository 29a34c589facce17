package fetch

import "time"

const (
	// nearRoundTrip is that of a broker so close that larger fetches gain nothing.
	nearRoundTrip = 5 * time.Millisecond
	// slowResponse is where fetches stop growing. On a narrow link a larger one
	// only takes longer, and holds up every other request.
	slowResponse = 2 * time.Second
	// queueCheck is how often the queues are measured while fetches grow.
	queueCheck = 10 * time.Millisecond
)

// fetchGrowth says how much memory a fetch from a distant broker may take. Each broker has
// one fetch under way, so the rate is at most a fetch for each round trip.
//
// Should the app stop, the fetches under way still arrive, and so do those that are sent
// before the queues are next measured. All of them must fit the budget.
type fetchGrowth struct {
	budget     Budget
	roundTrips map[int32]time.Duration
	// longest is the round trip of the farthest broker that is fetched from.
	longest time.Duration
	// underWay and soonSent count the fetches that must fit, and room is what they
	// and the queues may take beyond the least.
	underWay, soonSent, room int64
	// recordCost is the memory of an average recent record.
	recordCost int64
	// wanted is the fetch that the traffic calls for, and allowed the one that memory permits.
	wanted, allowed int64
	// largest is the largest fetch that may be under way.
	largest recentMax
	// limitedFor rises while the round trip is what the app waits for, and falls otherwise.
	limitedFor time.Duration
}

func newFetchGrowth(budget Budget) fetchGrowth {
	return fetchGrowth{budget: budget, roundTrips: map[int32]time.Duration{}}
}

// least is what fetches shrink to while large responses wait in the queues.
func (g *fetchGrowth) least() int64 { return g.budget.Fetch / 4 }

func (g *fetchGrowth) distant() bool { return g.longest >= nearRoundTrip && g.budget.FixedWait == 0 }

// growing tells whether resize must be called every queueCheck.
func (g *fetchGrowth) growing() bool { return g.distant() && g.wanted > g.budget.Fetch }

func (g *fetchGrowth) observe(recent interval) {
	for id, broker := range recent.brokers {
		switch {
		case broker.quickest == 0:
		case broker.full && broker.fetches > 2:
			g.roundTrips[id] = broker.quickest // A broker with a backlog holds no fetch.
		default:
			g.roundTrips[id] = broker.quickest - recent.wait
		}
	}
	if recent.Records > 0 {
		g.recordCost = max(recent.memory(), recent.WireBytes) / recent.Records
	}
	g.countFetches(recent)
	// Each partition with a fetch slot may still fill its queue with the least fetches.
	g.room = g.budget.total - int64(min(len(recent.partitions), g.budget.FetchSlots))*(g.budget.Queue+g.least())

	queued := g.queued(recent)
	if recent.fetches() > 0 || recent.Records > 0 || queued > 0 {
		more := 2 * float64(recent.memory()) * min(1, slowResponse.Seconds()/2/max(g.longest, nearRoundTrip).Seconds())
		g.wanted = max(int64(more), g.wanted*9/10)
	}
	g.noteRateLimit(recent, queued < max(g.budget.Fetch, g.largest.value()))
}

// countFetches also sets longest.
func (g *fetchGrowth) countFetches(recent interval) {
	g.longest, g.underWay, g.soonSent = 0, 0, 0
	counted := map[int32]bool{}
	for _, p := range recent.partitions {
		if p.Broker >= 0 && !counted[p.Broker] {
			counted[p.Broker] = true
			roundTrip := max(g.roundTrips[p.Broker], time.Millisecond)
			g.longest = max(g.longest, roundTrip)
			g.underWay++
			// A check can be as late as it is frequent.
			g.soonSent += 1 + int64(2*queueCheck/roundTrip)
		}
	}
}

// resize returns the memory for a fetch, given what the queues hold now.
func (g *fetchGrowth) resize(held int64, now time.Time) int64 {
	if !g.distant() {
		return g.budget.Fetch
	}
	free, inFlight := g.room-held, g.underWay*max(0, g.largest.value()-g.least())
	g.allowed = g.least() + max(0, min(free/(g.underWay+g.soonSent), (free-inFlight)/g.soonSent))
	size := min(max(g.wanted, g.budget.Fetch), g.allowed)
	g.largest.add(size, now, slowResponse+2*g.longest)
	return size
}

// recentMax is the highest value of this period and the one before.
type recentMax struct {
	current, previous int64
	began             time.Time
}

func (m *recentMax) add(value int64, now time.Time, period time.Duration) {
	if now.Sub(m.began) > period {
		*m = recentMax{previous: m.current, began: now}
	}
	m.current = max(m.current, value)
}

func (m *recentMax) value() int64 { return max(m.current, m.previous) }

func (g *fetchGrowth) queued(recent interval) (memory int64) {
	for _, p := range recent.partitions {
		memory += max(p.QueuedBytes+p.QueuedRecords*nativeOverhead, p.QueuedRecords*g.recordCost)
	}
	return memory
}

const (
	// farRoundTrip is the least that is worth telling of.
	farRoundTrip = 20 * time.Millisecond
	// limitedAfter is how long the app must mostly have waited for that to be told.
	limitedAfter = 2 * time.Second
)

func (g *fetchGrowth) noteRateLimit(recent interval, queuesLow bool) {
	lagging := false
	for _, p := range recent.partitions {
		lagging = lagging || p.lags() && g.roundTrips[p.Broker] >= farRoundTrip && !recent.brokers[p.Broker].throttled
	}
	if lagging && queuesLow {
		g.limitedFor = min(g.limitedFor+recent.length, 2*limitedAfter)
	} else {
		g.limitedFor = max(g.limitedFor-recent.length, 0)
	}
}

// limitsRate tells whether there is a backlog that the app would take faster.
func (g *fetchGrowth) limitsRate() bool { return g.limitedFor >= limitedAfter }

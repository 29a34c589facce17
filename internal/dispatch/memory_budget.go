package dispatch

import (
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
)

// memoryBudget shares a budget among lanes. Half of it is set aside in equal shares,
// so that stuck partitions cannot starve the others; the rest goes to whoever
// asks, but never all to one.
type memoryBudget struct {
	// budget is what is left of total beside the indexes of parked records, which take parked.
	total, parked, budget int64
	// readAhead is how many sendable records a lane needs. More than the next batch gains nothing.
	readAhead int
	used      int64
	// failures is the part of used that goes to the records' failures.
	failures int64
	// share is what is set aside for each lane, and unclaimed the sum of what
	// they have not used of it.
	share     int64
	unclaimed int64
	// waiting holds the lanes that are out of memory.
	waiting []*Lane
	// expected counts the partitions that are assigned, with a lane or not yet.
	expected int
	// readingPaused leaves no lane any room.
	readingPaused bool
}

// memoryUsage is the budget's account of one lane.
type memoryUsage struct {
	// cost and failures are the ledger's Cost and FailureCost as last seen.
	cost, failures int64
	// fetching is a further part of cost: the parked records on their way to the lane.
	fetching int64
	// readerWaits says that the last Room was 0, and outOfMemory that the budget is why.
	readerWaits, outOfMemory bool
}

func newMemoryBudget(budget int64, maxBatch int) *memoryBudget {
	return &memoryBudget{total: budget, budget: budget, readAhead: max(256, maxBatch)}
}

// Expect says how many partitions are assigned, so that the first to start does
// not take the memory of those that follow.
func (d *Dispatcher) Expect(partitions int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.memory.expected = partitions
	d.memory.divide(d.lanes.byToken)
}

// addParked takes a change in the cost of an index out of the budget, in steps. A quarter
// is always left, since --max-parked and not the memory limits those.
func (m *memoryBudget) addParked(bytes int64, lanes map[token]*Lane) {
	m.parked += bytes
	step := max(1, m.total/32)
	if budget := max(m.total-m.parked/step*step, m.total/4); budget != m.budget {
		m.budget = budget
		m.divide(lanes)
	}
}

// divide works out the shares. It must follow every change of the set of lanes.
func (m *memoryBudget) divide(lanes map[token]*Lane) {
	m.share = m.budget / 2 / int64(max(1, len(lanes), m.expected))
	m.used, m.unclaimed = 0, m.share*int64(max(0, m.expected-len(lanes)))
	m.failures = 0
	for _, lane := range lanes {
		m.used += lane.usage.cost
		m.failures += lane.usage.failures
		m.unclaimed += max(0, m.share-lane.usage.cost)
	}
	m.wakeWaiting()
}

// account takes in a lane's present cost, and wakes the readers that may go on.
func (m *memoryBudget) account(l *Lane) {
	if l.redrive {
		return
	}
	if m.worthCompacting(l) {
		l.ledger.Compact()
	}
	usage := &l.usage
	cost, before := l.ledger.Cost()+usage.fetching, usage.cost
	m.used += cost - before
	m.unclaimed += max(0, m.share-cost) - max(0, m.share-before)
	m.failures += l.ledger.FailureCost() - usage.failures
	usage.cost, usage.failures = cost, l.ledger.FailureCost()
	if cost < before {
		m.wakeWaiting()
	}
	if usage.readerWaits && !usage.outOfMemory && m.roomToRead(l) > 0 {
		l.roomAvailable.Send()
	}
}

// allowance is what a lane may spend on closed deliveries, and again on failures,
// before it has to economise.
func (m *memoryBudget) allowance() int64 { return m.share / 4 }

// overBudget tells whether failures have taken the lanes past their budget. Records
// that were read within it cost more once they have failed.
func (m *memoryBudget) overBudget() bool { return m.used > m.budget && m.failures > m.budget/16 }

// stops tells whether the lane has no record to send for want of memory.
func (m *memoryBudget) stops(l *Lane) bool {
	hold := l.ledger.Hold()
	return hold == ack.HoldNothingReady && l.usage.outOfMemory || hold == ack.NoHold && m.overBudget() && l.ledger.LacksMemory()
}

// worthCompacting weighs the memory that finished records hold against the copying
// of the others, which a lane that flows is spared.
func (m *memoryBudget) worthCompacting(l *Lane) bool {
	const much = 1 << 20
	reclaimable, cost := l.ledger.Reclaimable(), l.ledger.Cost()
	return reclaimable > cost/4 && (m.stops(l) || reclaimable >= max(much, cost*3/4))
}

// wakeWaiting wakes the readers of the lanes that are no longer out of memory.
func (m *memoryBudget) wakeWaiting() {
	m.waiting = slices.DeleteFunc(m.waiting, func(l *Lane) bool {
		if !l.closed && m.available(l) == 0 {
			return false
		}
		l.usage.outOfMemory, l.usage.readerWaits = false, false
		l.roomAvailable.Send()
		return true
	})
}

// available is how many more bytes the budget allows the lane. It is 0 rather than a
// few bytes, which would only make for tiny reads.
func (m *memoryBudget) available(l *Lane) int64 {
	const worthReading = 64 << 10
	cost, free := l.usage.cost, m.budget-m.used
	room := max(0, m.share-cost)
	if spare := free - m.unclaimed; cost-m.share < 4*spare {
		room += max(0, spare/4)
	}
	// Lanes that got stuck with a larger share must not starve those that came
	// later, so what is set aside may exceed the budget, by half at most.
	room = min(room, free+m.budget/2)
	if cost == 0 && l.isRetries() {
		// The records that fill the memory may all wait for parked ones.
		room = max(room, min(worthReading, m.share), 1)
	}
	if room <= 0 || cost > 0 && room < min(worthReading, m.share/2) {
		return 0
	}
	return room
}

// roomToRead is how many bytes the lane's reader may add now. After 0, the reader is
// woken when that changes.
func (m *memoryBudget) roomToRead(l *Lane) int64 {
	usage := &l.usage
	// The records that a lane has come before those that it could read.
	toPrepare, _ := m.roomToPrepare(l)
	if l.closed || l.draining || m.readingPaused || toPrepare > 0 || l.ledger.Sendable() >= m.readAhead {
		usage.readerWaits = true
		return 0
	}
	room := m.available(l)
	usage.readerWaits = room == 0
	if usage.readerWaits && !usage.outOfMemory {
		usage.outOfMemory = true
		m.waiting = append(m.waiting, l)
		if m.worthCompacting(l) {
			m.account(l) // No further verdict may come to do so.
		}
	}
	return room
}

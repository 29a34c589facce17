package fetch

import (
	"math"
	"time"
)

// nativeOverhead is about what librdkafka allocates for a record beside its bytes.
const nativeOverhead = 400

// Budget divides the memory that librdkafka's queues may take.
type Budget struct {
	// Fetch is what one response should take once it is decompressed and parsed.
	// One from a distant broker may take more: see fetchGrowth.
	Fetch int64
	// Queue is where a partition stops fetching. It is small so that Fetch can be
	// large: a fetch costs the broker nearly the same whatever its size.
	Queue int64
	// FetchSlots is how many partitions may have a full queue at once.
	FetchSlots int
	// FixedWait is for a reader of a few records. If set, it is how long a broker
	// may hold a fetch, and fetches do not grow with the round trip.
	FixedWait time.Duration
	// Readers, if set, is how many like this one the process runs.
	Readers int

	total int64
}

// NewBudget divides so many bytes.
func NewBudget(bytes int64) Budget {
	fetch := min(max(bytes/32, 32<<10), 4<<20)
	queue := fetch / 4
	// Buffers that are partly read, and malloc's holes, about double a full queue.
	return Budget{Fetch: fetch, Queue: queue, FetchSlots: int(max(1, bytes/(2*(queue+fetch)))), total: bytes}
}

// longQueue is where a partition stops fetching while few others are busy. Should all become
// busy at once, their queues and fetches still fit the budget, though malloc's holes do not.
func (b Budget) longQueue() int64 { return b.Fetch * 3 / 2 }

// maxFetchBytes is librdkafka's default, and a little less than a broker's limit.
const maxFetchBytes = 50 << 20

// largestFetch is the most that a response may have on the wire.
func (b Budget) largestFetch() int64 {
	if b.FixedWait > 0 {
		return b.Fetch
	}
	return max(b.Fetch, min(b.total/2, maxFetchBytes))
}

// fetchSize sizes fetches on the wire. librdkafka decompresses a whole response at
// once, so only asking for less keeps well-compressed records within the budget.
type fetchSize struct {
	// target and extra, which may be negative, are memory, and ceiling is bytes on the wire.
	target, extra, ceiling int64
	// expansion is memory taken per byte fetched, or 0 while it is not known.
	expansion float64
	// peak is the highest expansion of the last minutes. The extra goes by it, since
	// an error there weighs more.
	peak float64
}

// smallestFetch still gets a whole batch: a broker always sends the first.
const smallestFetch = 1000

// size is the fetch.max.bytes to use.
func (w *fetchSize) size() int64 {
	if w.expansion == 0 {
		return smallestFetch
	}
	return max(smallestFetch, min(onWire(w.target+min(w.extra, 0), w.expansion)+onWire(max(w.extra, 0), w.peak), w.ceiling))
}

func onWire(memory int64, expansion float64) int64 {
	// A high average hides even higher values, so caution grows with it.
	const ordinary = 16
	return int64(float64(memory) / expansion / max(1, expansion/ordinary))
}

// observe follows a rise of the expansion at once, and a fall by halves.
func (w *fetchSize) observe(recent interval) {
	const peakHalfLife = 30 * time.Second
	if recent.WireBytes > 0 && recent.Records > 0 {
		w.expansion = max(1, float64(recent.memory())/float64(recent.WireBytes), w.expansion/2)
		w.peak = max(w.expansion, w.peak*math.Exp2(-recent.length.Seconds()/peakHalfLife.Seconds()))
	}
}

// forget goes back to the smallest fetch, for when records of an unknown kind are about to come.
func (w *fetchSize) forget() { w.expansion = 0 }

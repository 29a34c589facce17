package fetch

import (
	"strconv"
	"strings"
)

// nativeOverhead is about what librdkafka allocates for a record beside its bytes.
const nativeOverhead = 400

// Budget divides the memory that librdkafka's queues may take.
type Budget struct {
	// Fetch is what one response should take once it is decompressed and parsed.
	Fetch int64
	// Queue is where a partition stops fetching. It is small so that Fetch can be
	// large: a fetch costs the broker nearly the same whatever its size.
	Queue int64
	// Turns is how many partitions may have a full queue at once.
	Turns int
}

// NewBudget divides so many bytes.
func NewBudget(bytes int64) Budget {
	fetch := min(max(bytes/32, 32<<10), 4<<20)
	queue := fetch / 4
	// Buffers that are partly read, and malloc's holes, about double a full queue.
	return Budget{Fetch: fetch, Queue: queue, Turns: int(max(1, bytes/(2*(queue+fetch))))}
}

// traffic is what the client has received.
type traffic struct{ wireBytes, records, recordBytes int64 }

func (t traffic) since(before traffic) traffic {
	return traffic{t.wireBytes - before.wireBytes, t.records - before.records, t.recordBytes - before.recordBytes}
}

// memory is what the records took in librdkafka's queues.
func (t traffic) memory() int64 { return t.recordBytes + t.records*nativeOverhead }

// parseTraffic reads the totals at the end of librdkafka's statistics, and
// spares parsing a kilobyte of JSON for each partition before them.
func parseTraffic(stats string) (t traffic, ok bool) {
	for name, into := range map[string]*int64{"rx_bytes": &t.wireBytes, "rxmsgs": &t.records, "rxmsg_bytes": &t.recordBytes} {
		at := strings.LastIndex(stats, `"`+name+`":`)
		if at < 0 {
			return t, false
		}
		digits := stats[at+len(name)+3:]
		if end := strings.IndexAny(digits, ", }"); end >= 0 {
			digits = digits[:end]
		}
		var err error
		if *into, err = strconv.ParseInt(digits, 10, 64); err != nil {
			return t, false
		}
	}
	return t, true
}

// window sizes fetches on the wire. librdkafka decompresses a whole response at
// once, so only asking for less keeps well-compressed records within the budget.
type window struct {
	target, ceiling int64
	// expansion is memory taken per byte fetched, or 0 while it is not known.
	expansion float64
}

// smallestFetch still gets a whole batch: a broker always sends the first.
const smallestFetch = 1000

// size is the fetch.max.bytes to use.
func (w *window) size() int64 {
	// A high average hides even higher values, so caution grows with it.
	const ordinary = 16
	if w.expansion == 0 {
		return smallestFetch
	}
	size := float64(w.target) / w.expansion / max(1, w.expansion/ordinary)
	return max(smallestFetch, min(int64(size), w.ceiling))
}

// observe follows a rise of the expansion at once, and a fall by halves.
func (w *window) observe(recent traffic) {
	if recent.wireBytes > 0 && recent.records > 0 {
		w.expansion = max(1, float64(recent.memory())/float64(recent.wireBytes), w.expansion/2)
	}
}

// forget is for when records of an unknown kind are about to come.
func (w *window) forget() { w.expansion = 0 }

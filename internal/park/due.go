package park

import (
	"container/heap"
	"iter"
	"time"
)

const (
	// maxWindow is how many of a key's records are fetched ahead once it succeeds. Only
	// its first is fetched until then, since that may well fail again.
	maxWindow   = 1024
	unscheduled = -1
	// fetchOverhead is about what a record takes in a ledger beside its bytes.
	fetchOverhead = 512
)

// Wanted names a copy to fetch.
type Wanted struct {
	ID ID
	// Offset is where it was last known to be.
	Offset int64
	size   int32
}

// CostOf is about the memory that the copies will take in a ledger.
func CostOf(wanted []Wanted) (bytes int64) {
	for _, w := range wanted {
		bytes += int64(w.size) + fetchOverhead
	}
	return bytes
}

// Chunks splits the copies into runs of about so many bytes.
func Chunks(wanted []Wanted, bytes int64) iter.Seq[[]Wanted] {
	return func(yield func([]Wanted) bool) {
		for len(wanted) > 0 {
			count := 0
			for room := bytes; room > 0 && count < len(wanted); count++ {
				room -= int64(wanted[count].size) + fetchOverhead
			}
			if !yield(wanted[:count]) {
				return
			}
			wanted = wanted[count:]
		}
	}
}

// Fetched is the answer to a Wanted.
type Fetched struct {
	Wanted
	// Copy is nil when the record has been ended, by a former owner's late tombstone.
	Copy *Copy
}

// schedule holds the queues that have a record to fetch, the earliest first.
type schedule []*queue

func (s schedule) Len() int { return len(s) }

// Less goes by the copies' offsets among those that are due together, as after MakeDue, so
// that one fetch reads a short stretch of the retry partition and not all of it.
func (s schedule) Less(i, j int) bool {
	return s[i].due < s[j].due || s[i].due == s[j].due && s[i].at < s[j].at
}

func (s schedule) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = int32(i), int32(j)
}

func (s *schedule) Push(q any) {
	q.(*queue).place = int32(len(*s))
	*s = append(*s, q.(*queue))
}

func (s *schedule) Pop() any {
	last := len(*s) - 1
	q := (*s)[last]
	(*s)[last], *s, q.place = nil, (*s)[:last], unscheduled
	return q
}

// next returns the queue's entry that is to be fetched next, whenever it is due, or nil.
// Those that are out are nearly always the first ones.
func (x *Index) next(q *queue) *entry {
	if int(q.out) >= len(q.entries) || q.out >= q.window && q.entries[0].isOut() {
		return nil
	}
	e := q.entries[q.out]
	if q.out > 0 && (e.isOut() || !q.entries[0].isOut()) {
		e = q.entries[0]
	}
	if e.state != resting || x.waitsForSource(e) {
		return nil
	}
	return e
}

// reschedule must follow every change that bears on next.
func (x *Index) reschedule(q *queue) {
	if len(q.entries) > 0 && q.entries[0].due != 0 && !q.entries[0].isOut() {
		q.window = 1 // Its first record has failed, so the key is not known to work.
	}
	e := x.next(q)
	// Fetching for half a window at a time makes for few, large reads.
	if e == nil || e != q.entries[0] && q.out > q.window/2 {
		x.unschedule(q)
		return
	}
	q.due, q.at = e.due, e.at
	if q.place == unscheduled {
		heap.Push(&x.schedule, q)
	} else {
		heap.Fix(&x.schedule, int(q.place))
	}
}

func (x *Index) unschedule(q *queue) {
	if q.place != unscheduled {
		heap.Remove(&x.schedule, int(q.place))
	}
}

// NextDue is when TakeDue will next return something, if nothing else happens first.
func (x *Index) NextDue() (time.Time, bool) {
	if len(x.schedule) == 0 {
		return time.Time{}, false
	}
	return time.UnixMilli(x.schedule[0].due), true
}

// TakeDue returns the copies to fetch now, each key's in order. They take about room bytes
// at most, of which only ahead go to records that cannot be sent at once. The answer goes
// to Load, or after a failure to Unfetched.
func (x *Index) TakeDue(now time.Time, room, ahead int64) (wanted []Wanted) {
	var queues []*queue
	take := func(e *entry) {
		wanted = append(wanted, Wanted{e.id, e.at, e.size})
		room -= int64(e.size) + fetchOverhead
		x.setState(e, fetching)
	}
	for room > 0 && len(x.schedule) > 0 && x.schedule[0].due <= now.UnixMilli() {
		q := x.schedule[0]
		if first := q.entries[0]; first.state == resting {
			take(first)
		}
		x.unschedule(q)
		queues = append(queues, q)
	}
	// The keys take turns, since their copies lie mixed in the retry topic.
	for ahead = min(ahead, room); len(queues) > 0; {
		left := queues[:0]
		for _, q := range queues {
			if e := x.next(q); e != nil && e.due <= now.UnixMilli() && ahead > 0 {
				ahead -= int64(e.size) + fetchOverhead
				take(e)
				left = append(left, q)
			} else {
				x.unschedule(q) // The verdict on its first record schedules it again.
			}
		}
		queues = left
	}
	return wanted
}

// FirstCopy names the copy with the lowest offset, which is lost if the topic was made
// again since any was written. It is false without one.
func (x *Index) FirstCopy() (first Wanted, found bool) {
	for _, e := range x.entries {
		if e.hasCopy() && (!found || e.at < first.Offset) {
			first, found = Wanted{e.id, e.at, e.size}, true
		}
	}
	return first, found
}

// Unfetched undoes TakeDue.
func (x *Index) Unfetched(wanted []Wanted) {
	for _, w := range wanted {
		if e := x.entries[w.ID]; e != nil && e.state == fetching {
			x.setState(e, resting)
		}
	}
}

// MakeDue ends the delay of the chosen records, and counts those that had one left. Each
// still waits for the earlier records of its key. The copies keep their times.
func (x *Index) MakeDue(chosen func(ID) bool, now time.Time) (count int) {
	for _, e := range x.entries {
		if e.state != ending && e.due > now.UnixMilli() && chosen(e.id) {
			e.due = now.UnixMilli()
			x.reschedule(x.queues[e.key])
			count++
		}
	}
	return count
}

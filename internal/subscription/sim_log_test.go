package subscription_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/worker"
)

// recordCost is what the model says that a record takes in memory.
const recordCost = 1000

// entry is what stands at one offset: a record, or a marker that no app sees.
type entry struct {
	record.Record
	partition *partition
	marker    bool
	// reused says that another entry stood at this offset before a truncation.
	reused bool
	// undecided says that it is of a transaction that is open.
	undecided bool
	recordState
	parkedState
	publishedState
}

func (e *entry) String() string { return fmt.Sprintf("offset %d (epoch %d)", e.Offset, e.Epoch) }

type epochStart struct {
	epoch  int32
	offset int64
}

// partitionLog is the model of one partition's log.
type partitionLog struct {
	// entries is indexed by offset, and keeps those below start for the checker.
	entries []*entry
	start   int64
	// highest is the furthest that the end has ever been.
	highest int64
	epochs  []epochStart
}

func newLog() *partitionLog {
	return &partitionLog{epochs: []epochStart{{}}}
}

func (l *partitionLog) end() int64   { return int64(len(l.entries)) }
func (l *partitionLog) epoch() int32 { return l.epochs[len(l.epochs)-1].epoch }

// stable is where a reader under read_committed stops.
func (l *partitionLog) stable() int64 {
	if i := slices.IndexFunc(l.entries, func(e *entry) bool { return e.undecided }); i >= 0 {
		return max(l.start, int64(i))
	}
	return l.end()
}

func (l *partitionLog) extent() record.Log {
	return record.Log{Start: l.start, End: l.end(), Stable: l.stable(), Epoch: l.epoch()}
}

func (l *partitionLog) append(key, value []byte, marker bool) *entry {
	e := &entry{marker: marker, reused: l.end() < l.highest}
	e.Record = record.Record{Offset: l.end(), Epoch: l.epoch(), Timestamp: time.Now().UnixMilli(), Key: key, Value: value}
	l.entries = append(l.entries, e)
	l.highest = max(l.highest, l.end())
	return e
}

// elect makes a leader of a replica whose log ends at the offset.
func (l *partitionLog) elect(end int64) {
	next := epochStart{l.epoch() + 1, end}
	l.entries = l.entries[:end]
	l.epochs = append(slices.DeleteFunc(l.epochs, func(e epochStart) bool { return e.offset >= end }), next)
}

// deleteBelow also forgets the epochs that ended there, as a broker does.
func (l *partitionLog) deleteBelow(start int64) {
	l.start = start
	for len(l.epochs) > 1 && l.epochs[1].offset <= start {
		l.epochs = l.epochs[1:]
	}
	l.epochs[0].offset = max(l.epochs[0].offset, start)
}

// epochEnd answers as OffsetForLeaderEpoch does.
func (l *partitionLog) epochEnd(epoch int32) (end int64, endEpoch int32) {
	switch later := slices.IndexFunc(l.epochs, func(e epochStart) bool { return e.epoch > epoch }); {
	case epoch == l.epoch():
		return l.end(), epoch
	case later < 0:
		return -1, record.NoEpoch
	case later == 0:
		return l.epochs[0].offset, epoch
	default:
		return l.epochs[later].offset, l.epochs[later-1].epoch
	}
}

func (l *partitionLog) offsetAt(millis int64) int64 {
	for _, e := range l.entries[l.start:] {
		if e.Timestamp >= millis {
			return e.Offset
		}
	}
	return record.NoOffset
}

// reader is the model of fetch.Reader.
type reader struct{ *pod }

func (reader) Limitations() []string { return nil }

func (r reader) Start(id record.Partition, offset int64, epoch int32) (worker.Queue, error) {
	p := r.partitions[id.Number]
	r.networkDelay(p.label("start"))
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.tenures[id.Number].backOffUntil) && p.resetOrdered == "" && !p.everSkipped && !p.retriesDamaged {
		p.violate("%v cuts its back-off short without a reset, a skip or a loss", r.pod)
	}
	q := &queue{pod: r.pod, partition: p, readTopicID: r.topicID, next: offset, epoch: epoch, toldEnd: -1, filled: make(chan struct{}, 1)}
	r.queues = append(r.queues, q)
	return q, nil
}

func (r reader) EpochEnd(ctx context.Context, id record.Partition, epoch int32, _ int64) (end int64, endEpoch int32, err error) {
	var refusal error = errTimedOut
	err = r.call(ctx, r.partitions[id.Number].label("epoch end"), func() {
		if p := r.answering(id); p != nil {
			end, endEpoch = p.log.epochEnd(epoch)
			refusal = nil
		}
	})
	return end, endEpoch, cmp.Or(err, refusal)
}

func (reader) TopicNames() ([]string, error) { return []string{topic}, nil }

func (reader) Close() {}

// queue is the model of fetch.Queue. Like librdkafka, it checks the epoch of what
// it read last, and goes on at the old offset in a topic that was made again.
type queue struct {
	*pod
	partition *partition
	// readTopicID is the id of the topic that it read last.
	readTopicID string
	next        int64
	epoch       int32
	toldEnd     int64
	filled      chan struct{}
}

func (q *queue) Read(room int64) fetch.Batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	log := q.partition.log
	if q.dead || q.faults[outage] || q.partition.ownFault == leaderSilent || time.Now().Before(q.readableFrom) {
		return fetch.Batch{Emptied: true}
	}
	if err := q.failure(); err != nil {
		q.partition.note("%v cannot fetch at %d: %v", q.pod, q.next, err)
		return fetch.Batch{Err: err, ErrOffset: q.next}
	}
	var batch fetch.Batch
	for ; q.next < log.end() && batch.Cost < min(room, 5*recordCost); q.next++ {
		e := log.entries[q.next]
		q.epoch = e.Epoch
		if !e.marker {
			batch.Records, batch.Cost = append(batch.Records, e.Record), batch.Cost+recordCost
		}
	}
	// A release clears the block, so a record that is read after it breaks the checks.
	batch.Block = record.NewBlock(len(batch.Records), 0, 0)
	batch.Records = append(batch.Block.Records[:0], batch.Records...)
	batch.Emptied = q.next == log.end()
	if batch.Emptied && q.toldEnd != q.next {
		batch.AtEnd, batch.End, q.toldEnd = true, q.next, q.next
	}
	return batch
}

func (q *queue) failure() error {
	p := q.partition
	if q.readTopicID != q.topicID {
		q.readTopicID, q.epoch = q.topicID, record.NoEpoch
	}
	reach := p.log.end()
	if q.epoch != record.NoEpoch {
		reach, _ = p.log.epochEnd(q.epoch)
	}
	switch {
	case q.fails(fetchesFail) || p.ownFault == fetchesFail:
		p.fetchFailed, q.tenures[p.id.Number].backOffUntil = true, time.Now().Add(fetch.ErrorBackoff)
		return kafka.NewError(kafka.ErrBadCompression, "a batch is damaged", false)
	case q.next < p.log.start || q.next > reach:
		return kafka.NewError(kafka.ErrAutoOffsetReset, "bad offset", false)
	}
	return nil
}

func (q *queue) Filled() <-chan struct{} { return q.filled }

func (q *queue) HighWatermark() (int64, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.partition.log.end(), true
}

func (q *queue) Stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queues = slices.DeleteFunc(q.queues, func(other *queue) bool { return other == q })
}

package fetch

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// maxReadBytes keeps the records that share their memory few.
const maxReadBytes = 256 << 10

// backlogRead is the least that a queue yields before it runs empty, if that is to be taken for a backlog.
const backlogRead = 16 << 10

// Queue is one partition being fetched. One goroutine uses it.
type Queue struct {
	reader    *Reader
	partition record.Partition
	id        uint64
	native    nativeQueue
	filled    chan struct{}
	use       queueUse
	// next is the offset after the last record that was read.
	next int64
	// open says that native may be measured. The reader's mu guards it.
	open bool
}

// Batch is what one Read took from a queue.
type Batch struct {
	Records []record.Record
	// Block is their memory, which the caller holds.
	Block *record.Block
	// Cost is the memory that the records take.
	Cost int64
	// Emptied says that the queue holds no more for now.
	Emptied bool
	// AtEnd says that the log has no further record, and ends at End.
	AtEnd bool
	End   int64
	// Err came after the records. Stop the queue: librdkafka may skip what it
	// could not read.
	Err error
	// ErrOffset is where librdkafka met Err. For a damaged batch it is the same from
	// whichever of its offsets the fetch began.
	ErrOffset int64
}

// Start fetches a partition from an offset. With an epoch, the queue yields a
// bad-offset error and no record if that epoch ended before the offset.
func (r *Reader) Start(p record.Partition, offset int64, epoch int32) (*Queue, error) {
	return r.start(p, offset, offset, epoch)
}

func (r *Reader) start(p record.Partition, assignAt, offset int64, epoch int32) (*Queue, error) {
	if err := r.topics.ensureKnown(p); err != nil {
		return nil, err
	}
	q, err := r.register(p)
	if err != nil {
		return nil, err
	}
	if err := q.assign(assignAt); err != nil {
		r.unregister(q)
		return nil, err
	}
	if epoch != record.NoEpoch {
		if err := q.seek(offset, epoch); err != nil {
			q.Stop()
			return nil, err
		}
	}
	return q, nil
}

func (r *Reader) register(p record.Partition) (*Queue, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reading[p] {
		return nil, fmt.Errorf("%v is still being read for an earlier assignment", p)
	}
	r.lastID++
	r.tuner.waitByRate.busyAt = time.Now()
	q := &Queue{reader: r, partition: p, id: r.lastID, filled: make(chan struct{}, 1)}
	r.queues[q.id], r.reading[p] = q, true
	return q, nil
}

func (r *Reader) unregister(q *Queue) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.queues, q.id)
	delete(r.reading, q.partition)
}

func (q *Queue) at(offset int64) []kafka.TopicPartition {
	return []kafka.TopicPartition{{Topic: &q.partition.Topic, Partition: q.partition.Number, Offset: kafka.Offset(offset)}}
}

func (q *Queue) assign(offset int64) (err error) {
	r := q.reader
	r.assigning.Lock()
	defer r.assigning.Unlock()
	if q.native, err = r.native.openQueue(q.partition, r.wakeFD, binary.NativeEndian.AppendUint64(nil, q.id)); err != nil {
		return err
	}
	if err := r.client.IncrementalAssign(q.at(offset)); err != nil {
		r.native.closeQueue(q.native)
		return err
	}
	q.setOpen(true)
	return nil
}

func (q *Queue) setOpen(open bool) {
	q.reader.mu.Lock()
	defer q.reader.mu.Unlock()
	q.open = open
}

// seek is the only call that makes librdkafka check an epoch. It fails with
// ErrState until the fetcher has started, and for good once an error stopped it.
func (q *Queue) seek(offset int64, epoch int32) error {
	const tries = 30
	place := q.at(offset)
	place[0].LeaderEpoch = &epoch
	for try := range tries {
		q.reader.assigning.Lock()
		results, err := q.reader.client.SeekPartitions(place)
		q.reader.assigning.Unlock()
		if err == nil {
			err = results[0].Error
		}
		if !HasCode(err, kafka.ErrState, kafka.ErrPrevInProgress) {
			return err
		}
		time.Sleep(time.Duration(try) * time.Millisecond)
	}
	return kafka.NewError(kafka.ErrAutoOffsetReset, fmt.Sprintf("fetching stopped before offset %d could be checked", offset), false)
}

// Read takes up to about room bytes of records, and at least one if there is
// one. It does not wait.
func (q *Queue) Read(room int64) Batch {
	readBefore := q.use.readSinceEmpty.Load()
	batch := q.read(room)
	if count := len(batch.Records); count > 0 {
		q.next = batch.Records[count-1].Offset + 1
	}
	if batch.Emptied && readBefore+batch.Cost >= backlogRead && q.reader.waitCanShorten.Load() {
		// The one offset to spare may be a transaction's marker.
		if end, known := q.HighWatermark(); known && end > q.next+1 {
			q.reader.tune((*tuner).observeEmptyQueue)
		}
	}
	return batch
}

func (q *Queue) read(room int64) Batch {
	q.reader.draining <- struct{}{}
	defer func() { <-q.reader.draining }()
	wakeUps := q.use.wakeUps.Load()
	batch := q.native.read(min(room, maxReadBytes))
	q.use.note(batch, wakeUps)
	return batch
}

// Filled is signalled when a queue that was Emptied has something to read.
func (q *Queue) Filled() <-chan struct{} { return q.filled }

func (q *Queue) wake() {
	q.use.wakeUps.Add(1)
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// HighWatermark is the log's end as of the last fetch, if there was one.
func (q *Queue) HighWatermark() (int64, bool) {
	q.reader.draining <- struct{}{}
	defer func() { <-q.reader.draining }()
	_, high, err := q.reader.client.GetWatermarkOffsets(q.partition.Topic, q.partition.Number)
	return high, err == nil && high >= 0
}

// Stop ends the fetching and frees what was fetched and not read.
func (q *Queue) Stop() {
	r := q.reader
	r.assigning.Lock()
	place := q.at(int64(kafka.OffsetInvalid))
	if err := r.client.IncrementalUnassign(place); err != nil {
		r.log.Debug("a partition could not be unassigned", "topic", q.partition.Topic, "partition", q.partition.Number, "error", err)
	}
	// Resume does nothing but wait in line behind the stop. librdkafka before
	// 2.16 crashes when a partition is removed again before its fetcher has stopped.
	_ = r.client.Resume(place)
	q.setOpen(false)
	r.native.closeQueue(q.native)
	r.assigning.Unlock()
	r.unregister(q)
}

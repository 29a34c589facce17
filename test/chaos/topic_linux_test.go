package chaos

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/app"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const (
	feedInterval = 100 * time.Millisecond
	keyCount     = 700
	// firstPartitions is what a topic starts with: one for each pod.
	firstPartitions = podCount
)

// topic is a topic, its producer and what has been read back from it.
type topic struct {
	run  *run
	name string
	// percent is its share of the records.
	percent int
	// unsafe allows unclean elections. Such a topic has no transactions, whose markers could be cut off.
	unsafe bool

	// busy is held for the length of a fault, and guards the rest.
	busy       sync.Mutex
	partitions int32
	// ids holds the id of each generation.
	ids []string
	// read and starts hold, by partition, how far the log is read back and where it starts.
	read, starts map[int32]int64
	stopFeeding  func()
	// fed counts the records written so far. It is the producer's while that runs.
	fed int
}

// startTopics starts a busy topic, a small one and, if the seed needs it, an unsafe one.
func (r *run) startTopics() {
	r.topics = []*topic{{name: r.group + "-a", percent: 85}, {name: r.group + "-b", percent: 15}}
	if r.scenario.brokerFault == check.UncleanElection {
		r.topics[0].percent -= 3
		r.topics = append(r.topics, &topic{name: r.group + "-c", percent: 3, unsafe: true})
	}
	for _, tp := range r.topics {
		tp.run, tp.partitions = r, firstPartitions
		tp.create()
		tp.startFeeding()
		r.t.Cleanup(func() { tp.stopFeeding(); r.deleteTopic(tp.name) })
	}
}

func (tp *topic) log(partition int32) check.Log {
	return check.Log{Partition: check.Partition{Topic: tp.name, Index: partition}, Generation: len(tp.ids) - 1}
}

func (tp *topic) create() {
	if tp.unsafe {
		tp.run.createUnsafeTopic(tp.name, tp.partitions)
	}
	var id string
	// With ZooKeeper a deleted topic stays until every broker is up.
	bed.Eventually(tp.run.t, "a new "+tp.name, func() bool {
		id = tp.run.createTopic(tp.name, tp.partitions, nil)
		return !slices.Contains(tp.ids, id)
	})
	tp.ids = append(tp.ids, id)
	tp.read, tp.starts = map[int32]int64{}, map[int32]int64{}
}

// createTopic returns the topic's id, as Kafka spells it.
func (r *run) createTopic(name string, partitions int32, settings map[string]*string) (id string) {
	attempt(r.t, func(ctx context.Context) error {
		created, err := r.cluster.Admin.CreateTopic(ctx, partitions, brokerCount, settings, name)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			// It was made another way, or the answer to an earlier attempt was lost.
			topics, failure := r.cluster.Admin.ListTopics(ctx, name)
			created.ID, err = topics[name].ID, errors.Join(failure, topics.Error())
		}
		id = base64.RawURLEncoding.EncodeToString(created.ID[:])
		return err
	})
	return id
}

func (r *run) deleteTopic(name string) {
	bed.Until(r.t, func() error {
		// The test's own context has ended by the time of a clean-up.
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if _, err := r.cluster.Admin.DeleteTopic(ctx, name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		return nil
	})
	r.cluster.Client.PurgeTopicsFromClient(name)
}

// startFeeding writes at the scenario's rate until stopFeeding, which leaves no transaction open.
func (tp *topic) startFeeding() {
	ctx, stop := context.WithCancel(context.Background())
	var feeding sync.WaitGroup
	tp.stopFeeding = func() { stop(); feeding.Wait() }
	feeding.Go(func() {
		p := &producer{topic: tp, random: rand.New(rand.NewPCG(uint64(tp.run.scenario.seed), uint64(tp.fed)))}
		for _, codec := range tp.run.scenario.codecs() {
			p.plain = append(p.plain, tp.run.newClient(kgo.ProducerBatchCompression(codec)))
		}
		defer p.close()
		for last := false; !last; time.Sleep(feedInterval) {
			last = ctx.Err() != nil
			due := tp.run.scenario.due(check.Time(tp.run.spanFrom.Load()), tp.run.now())*tp.percent/100 - tp.fed
			p.write(due)
			tp.fed += due
		}
	})
}

func (s scenario) codecs() []kgo.CompressionCodec {
	if !s.large {
		return []kgo.CompressionCodec{kgo.NoCompression()}
	}
	return []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
}

func (r *run) newClient(options ...kgo.Opt) *kgo.Client {
	return r.cluster.NewClient(append(options, kgo.Dialer(r.cluster.dial), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }))...)
}

// producer ignores failed writes: what counts is what is read back from the broker.
type producer struct {
	*topic
	random *rand.Rand
	// plain holds a client for each codec.
	plain         []*kgo.Client
	transactional *kgo.Client
}

func (p *producer) write(count int) {
	ctx, cancel := context.WithTimeout(p.run.t.Context(), 20*time.Second)
	defer cancel()
	plain := nth(p.random.Int(), p.plain...)
	switch way := p.random.IntN(8); {
	case way == 0 && !p.unsafe:
		p.transact(ctx, p.records(count, 1), kgo.TryCommit)
	case way == 1 && !p.unsafe:
		plain.ProduceSync(ctx, p.records(count, 1)...)
		p.transact(ctx, p.records(min(count, 200), -1), kgo.TryAbort)
	default:
		plain.ProduceSync(ctx, p.records(count, 1)...)
	}
}

func (p *producer) records(count int, sign int64) []*kgo.Record {
	first := p.run.numbers.Add(int64(count)) - int64(count) + 1
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{
			Topic: p.name, Partition: p.random.Int32N(p.partitions),
			Key: strconv.AppendInt(nil, p.random.Int64N(keyCount), 10), Value: app.Value(sign*(first+int64(i)), p.run.scenario.large),
		}
	}
	return records
}

func (p *producer) transact(ctx context.Context, records []*kgo.Record, end kgo.TransactionEndTry) {
	if p.transactional == nil {
		p.transactional = p.run.newClient(kgo.TransactionalID(p.name), kgo.TransactionTimeout(20*time.Second))
	}
	err := p.transactional.BeginTransaction()
	if err == nil {
		err = p.transactional.ProduceSync(ctx, records...).FirstErr()
	}
	if err == nil {
		if end == kgo.TryAbort {
			p.run.aborted.Add(int64(len(records)))
		}
		err = p.transactional.EndTransaction(ctx, end)
	}
	if err != nil {
		// The next client with this id aborts what this one left open.
		p.transactional.Close()
		p.transactional = p.run.newClient(kgo.TransactionalID(p.name), kgo.TransactionTimeout(20*time.Second))
		_, _, _ = p.transactional.ProducerID(ctx) // Else the time-out does.
	}
}

func (p *producer) close() {
	for _, plain := range p.plain {
		plain.Close()
	}
	if p.transactional != nil {
		p.transactional.Close()
	}
}

// readBack adds to the history what the topic has gained. Feeding must have stopped.
func (tp *topic) readBack() {
	r := tp.run
	ends := r.ends(tp.name, tp.partitions)
	found := map[check.Log][]check.Record{}
	r.scan(tp.name, tp.read, ends, func(record *kgo.Record) {
		number := app.Number(record.Value)
		if number == 0 {
			r.t.Fatalf("%s has the value %.100q, which was never written", tp.name, record.Value)
		}
		log := tp.log(record.Partition)
		found[log] = append(found[log], check.Record{Number: number, Offset: record.Offset, Key: string(record.Key)})
	})
	tp.read = ends
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition := range tp.partitions {
		log := tp.log(partition)
		r.history.Records[log] = append(r.history.Records[log], found[log]...)
	}
}

// ends waits until no transaction is open. Its client is new, and so has no stale metadata.
func (r *run) ends(topic string, partitions int32) (ends map[int32]int64) {
	admin := kadm.NewClient(r.newClient())
	defer admin.Close()
	attempt(r.t, func(ctx context.Context) error {
		high, err := admin.ListEndOffsets(ctx, topic)
		stable, stableErr := admin.ListCommittedOffsets(ctx, topic)
		if err = errors.Join(err, stableErr, high.Error(), stable.Error()); err != nil {
			return err
		}
		ends = map[int32]int64{}
		for p := range partitions {
			end, listed := high[topic][p]
			if !listed || stable[topic][p].Offset < end.Offset {
				return fmt.Errorf("%s/%d is missing or has a transaction open", topic, p)
			}
			ends[p] = end.Offset
		}
		return nil
	})
	return ends
}

// highWatermark does not wait for transactions, as ends does.
func (r *run) highWatermark(topic string, partition int32) (end int64) {
	admin := kadm.NewClient(r.newClient())
	defer admin.Close()
	attempt(r.t, func(ctx context.Context) error {
		ends, err := admin.ListEndOffsets(ctx, topic)
		if listed, ok := ends.Lookup(topic, partition); ok {
			end = listed.Offset
			return listed.Err
		}
		return errors.Join(err, fmt.Errorf("%s/%d is missing", topic, partition))
	})
	return end
}

// scan visits the committed records between two sets of offsets.
func (r *run) scan(topic string, from, to map[int32]int64, visit func(*kgo.Record)) {
	unread := map[int32]kgo.Offset{}
	for p, end := range to {
		if from[p] < end {
			unread[p] = kgo.NewOffset().At(from[p])
		}
	}
	if len(unread) == 0 {
		return
	}
	reader := r.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(unread)}), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer reader.Close()
	for ctx := bed.Context(r.t); len(unread) > 0; {
		fetches := reader.PollFetches(ctx)
		if ctx.Err() != nil {
			r.t.Fatalf("%s could not be read up to %v: %v", topic, to, fetches.Err())
		}
		for record := range fetches.RecordsAll() {
			if record.Offset < to[record.Partition] && !record.Attrs.IsControl() {
				visit(record)
			}
			if record.Offset+1 >= to[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
}

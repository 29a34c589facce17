// Package embedded runs a Kafka broker, a schema registry and the real sidecar in this
// process, for "sidecar demo" and "sidecar dev". Nothing is kept when they stop.
package embedded

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// MaxRecordSize bounds the key, value and headers of a record that Write takes.
	MaxRecordSize = 16 << 20
	// maxBatchSize leaves room for the framing of such a record and its headers.
	maxBatchSize  = 2 * MaxRecordSize
	brokerTimeout = time.Minute
	// maxFetchWait is how long an empty fetch is held. A consumer sits one out when it starts,
	// is given a partition, or closes, which at the usual 500 ms would be most of a short test.
	maxFetchWait = 25 * time.Millisecond
)

// Broker is an in-memory Kafka broker, with a client that is not the sidecar's.
type Broker struct {
	cluster    *kfake.Cluster
	client     *kgo.Client
	partitions int32
}

// StartBroker listens on HOST:PORT. Its topics get the given number of partitions,
// unless they need more.
func StartBroker(address string, partitions int32) (*Broker, error) {
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(int(partitions)),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listen(address) }),
		// Records may be written with the timestamps that they had long ago.
		kfake.BrokerConfigs(map[string]string{"log.retention.ms": "-1", "message.max.bytes": strconv.Itoa(maxBatchSize)}),
	)
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		fetch.MaxWaitMillis = min(fetch.MaxWaitMillis, int32(maxFetchWait.Milliseconds()))
		return nil, nil, false
	})
	client, err := kgo.NewClient(
		kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(maxBatchSize), kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	if err != nil {
		cluster.Close()
		return nil, fmt.Errorf("connect to the embedded broker: %w", err)
	}
	return &Broker{cluster: cluster, client: client, partitions: partitions}, nil
}

// advertisingListener gives the broker the address to which it sends its clients.
type advertisingListener struct {
	net.Listener
	advertised advertisedAddress
}

func (l advertisingListener) Addr() net.Addr { return l.advertised }

type advertisedAddress string

func (advertisedAddress) Network() string  { return "tcp" }
func (a advertisedAddress) String() string { return string(a) }

// listen advertises the host as it was written. No client can connect to a wildcard, so
// that is advertised as the loopback address.
func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return advertisingListener{listener, advertisedAddress(net.JoinHostPort(host, port))}, nil
}

// Address is the HOST:PORT that clients are to use.
func (b *Broker) Address() string { return b.cluster.ListenAddrs()[0] }

// Close discards all records.
func (b *Broker) Close() {
	b.client.Close()
	b.cluster.Close()
}

// CreateTopic makes a topic with at least so many partitions, unless it exists.
func (b *Broker) CreateTopic(topic string, atLeast int32) error {
	if b.cluster.TopicInfo(topic) != nil {
		return nil
	}
	if err := b.cluster.CreateTopic(topic, max(b.partitions, atLeast), nil); err != nil {
		return fmt.Errorf("create the topic %s: %w", topic, err)
	}
	return nil
}

// CreateOnLookup has a wanted topic made when any client first asks for it by name.
func (b *Broker) CreateOnLookup(wanted func(topic string) bool) {
	b.cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, t := range request.(*kmsg.MetadataRequest).Topics {
			if t.Topic != nil && wanted(*t.Topic) {
				// The client that asked is told if the topic is still missing.
				b.cluster.SleepControl(func() { _ = b.CreateTopic(*t.Topic, 0) })
			}
		}
		return nil, nil, false
	})
}

// Topics returns the names of all topics.
func (b *Broker) Topics(ctx context.Context) ([]string, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, b.client)
	if err != nil {
		return nil, fmt.Errorf("list the embedded broker's topics: %w", err)
	}
	names := make([]string, len(metadata.Topics))
	for i, t := range metadata.Topics {
		names[i] = *t.Topic
	}
	return names, nil
}

// Ends returns, for each partition of a topic, the offset that its next record will get.
func (b *Broker) Ends(topic string) []int64 {
	partitions := b.cluster.PartitionInfos(topic)
	ends := make([]int64, len(partitions))
	for i, p := range partitions {
		ends[i] = p.HighWatermark
	}
	return ends
}

// Committed returns a group's offsets. A partition without one is absent, and so reads as 0.
func (b *Broker) Committed(group string) map[record.Partition]int64 {
	committed := map[record.Partition]int64{}
	if info := b.cluster.GroupInfo(group); info != nil {
		for topic, commits := range info.Commits {
			for number, commit := range commits {
				committed[record.Partition{Topic: topic, Number: number}] = commit.Offset
			}
		}
	}
	return committed
}

// PartitionOf returns which of so many partitions Java's client picks for a key.
func PartitionOf(key []byte, partitions int) int {
	return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions)
}

// Write appends records to a partition, in order. One without a timestamp gets the current time.
func (b *Broker) Write(ctx context.Context, partition record.Partition, records ...record.Record) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	batch := make([]*kgo.Record, len(records))
	for i, r := range records {
		batch[i] = &kgo.Record{Topic: partition.Topic, Partition: partition.Number, Key: r.Key, Value: r.Value}
		batch[i].Timestamp, _ = r.Time()
		for _, h := range r.Headers {
			batch[i].Headers = append(batch[i].Headers, kgo.RecordHeader(h))
		}
	}
	if err := b.client.ProduceSync(ctx, batch...).FirstErr(); err != nil {
		return fmt.Errorf("write to %v: %w", partition, err)
	}
	return nil
}

// Read passes on a topic's committed records, partition by partition, each with its id.
func (b *Broker) Read(ctx context.Context, topic string, each func(p record.Partition, id string, r record.Record)) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	info := b.cluster.TopicInfo(topic)
	if info == nil {
		return nil
	}
	for _, log := range b.cluster.PartitionInfos(topic) {
		partition := record.Partition{Topic: topic, Number: log.Partition}
		ids := record.NewIDs(partition, base64.RawStdEncoding.EncodeToString(info.TopicID[:]))
		for offset := log.LogStartOffset; offset < log.LastStableOffset; {
			fetched, next, err := b.fetch(ctx, partition, info.TopicID, offset)
			if err == nil && next <= offset {
				err = errors.New("the broker gives no more records")
			}
			if err != nil {
				return fmt.Errorf("read %v from offset %d: %w", partition, offset, err)
			}
			for _, stored := range fetched {
				r := record.Record{Offset: stored.Offset, Timestamp: stored.Timestamp.UnixMilli(), Epoch: stored.LeaderEpoch, Key: stored.Key, Value: stored.Value}
				for _, h := range stored.Headers {
					r.Headers = append(r.Headers, record.Header(h))
				}
				each(partition, ids.Of(&r), r)
			}
			offset = next
		}
	}
	return nil
}

// fetch sends one request. Unlike a consumer it tells the next offset even where
// transactions have left only markers and aborted records.
func (b *Broker) fetch(ctx context.Context, partition record.Partition, id [16]byte, offset int64) ([]*kgo.Record, int64, error) {
	const readCommitted = 1
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition.Number, offset, maxBatchSize
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: partition.Topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, b.client.SeedBrokers()[0])
	if err != nil || len(response.Topics) == 0 {
		return nil, offset, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: partition.Topic, Partition: partition.Number}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}

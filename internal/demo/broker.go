package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions    = 3
	brokerTimeout = time.Minute
)

// broker is an in-memory Kafka broker, with a client that is not the sidecar's.
type broker struct {
	cluster *kfake.Cluster
	client  *kgo.Client
}

func startBroker() (*broker, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
	)
	if err != nil {
		cluster.Close()
		return nil, fmt.Errorf("connect to the embedded broker: %w", err)
	}
	return &broker{cluster: cluster, client: client}, nil
}

func (b *broker) address() string { return b.cluster.ListenAddrs()[0] }

func (b *broker) close() {
	b.client.Close()
	b.cluster.Close()
}

func (b *broker) produce(ctx context.Context, partition int32, key string, value []byte) (offset int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	r := &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: value}
	if err := b.client.ProduceSync(ctx, r).FirstErr(); err != nil {
		return 0, fmt.Errorf("write an order: %w", err)
	}
	return r.Offset, nil
}

// offsets holds one offset for each partition.
type offsets [partitions]int64

func (o offsets) sum() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

// progress returns the group's commits, with 0 for none, and the logs' ends.
func (b *broker) progress(ctx context.Context) (committed, ends offsets, err error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	admin := kadm.NewClient(b.client)
	commits, err := admin.FetchOffsets(ctx, group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return committed, ends, fmt.Errorf("read the committed offsets: %w", err)
	}
	listed, err := admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return committed, ends, fmt.Errorf("read the end offsets: %w", err)
	}
	for p := range int32(partitions) {
		committed[p], ends[p] = max(commits[topic][p].At, 0), listed[topic][p].Offset
	}
	return committed, ends, nil
}

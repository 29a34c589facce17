package retrytopic

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// readerBudget makes for fetches of 2 MiB. Only readersAtOnce partitions are read at a
	// time, so that about 10 MiB of it is ever used.
	readerBudget  = 64 << 20
	readersAtOnce = 2
	// readerWait keeps a read from waiting behind the long poll that follows another.
	readerWait = 10 * time.Millisecond
	// readerIdle is how long a consumer that is not used stays open.
	readerIdle = 30 * time.Second
)

// Client writes and reads the retry topic. Each call names the topic's id, since
// librdkafka's clients cannot go on with a topic that was made again.
type Client interface {
	// Write is cluster.Writer.Write.
	Write(ctx context.Context, topicID string, messages []*kafka.Message) []error
	// Start fetches a partition from an offset. No other call may be under way for that partition.
	Start(topicID string, p record.Partition, offset int64) (Queue, error)
	// EpochEnd is fetch.Reader.EpochEnd, with the same rule.
	EpochEnd(ctx context.Context, topicID string, p record.Partition, epoch int32, logEnd int64) (int64, error)
	// Close must follow the end of every other call.
	Close()
}

// Queue is a fetch.Queue.
type Queue interface {
	fetch.Readable
	HighWatermark() (int64, bool)
	// Stop is told whether the fetching has failed, after which the client is replaced.
	Stop(failed bool)
}

type kafkaClient struct {
	prober     *cluster.Prober
	openReader func() (*fetch.Reader, error)
	writers    connect.Shared[writerOf]
	readers    connect.Shared[readerOf]
}

type writerOf struct {
	*cluster.Writer
	topicID string
}

type readerOf struct {
	*fetch.Reader
	topicID string
}

// NewClient returns a Client that connects on first use. The prober may be shared with other writers.
func NewClient(f *connect.Factory, prober *cluster.Prober, group string, log *slog.Logger) Client {
	budget := fetch.NewBudget(readerBudget)
	budget.FixedWait = readerWait
	return &kafkaClient{
		prober: prober,
		// An aborted tombstone, from a time with --exactly-once, must not end its record.
		openReader: func() (*fetch.Reader, error) { return fetch.NewCommittedReader(f, group, budget, readersAtOnce, log) },
		readers:    connect.Shared[readerOf]{IdleTimeout: readerIdle},
	}
}

func (c *kafkaClient) Write(ctx context.Context, topicID string, messages []*kafka.Message) []error {
	lease, err := c.writers.Acquire(func(w writerOf) bool { return w.topicID == topicID }, func() (writerOf, error) {
		return writerOf{c.prober.NewWriter("none"), topicID}, nil
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	defer c.writers.Release(lease)
	return lease.Client.Write(ctx, messages)
}

func (c *kafkaClient) reader(topicID string) (*connect.Lease[readerOf], error) {
	return c.readers.Acquire(func(r readerOf) bool { return r.topicID == topicID }, func() (readerOf, error) {
		r, err := c.openReader()
		return readerOf{r, topicID}, err
	})
}

func (c *kafkaClient) release(lease *connect.Lease[readerOf], failed bool) {
	if failed {
		c.readers.Retire(lease)
	}
	c.readers.Release(lease)
}

func (c *kafkaClient) Start(topicID string, p record.Partition, offset int64) (Queue, error) {
	lease, err := c.reader(topicID)
	if err != nil {
		return nil, err
	}
	q, err := lease.Client.Start(p, offset, record.NoEpoch)
	if err != nil {
		c.release(lease, true)
		return nil, err
	}
	return leasedQueue{q, func(failed bool) { c.release(lease, failed) }}, nil
}

type leasedQueue struct {
	*fetch.Queue
	release func(failed bool)
}

func (q leasedQueue) Stop(failed bool) {
	q.Queue.Stop()
	q.release(failed)
}

func (c *kafkaClient) EpochEnd(ctx context.Context, topicID string, p record.Partition, epoch int32, logEnd int64) (int64, error) {
	lease, err := c.reader(topicID)
	if err != nil {
		return 0, err
	}
	end, _, err := lease.Client.EpochEnd(ctx, p, epoch, logEnd)
	c.release(lease, err != nil)
	return end, err
}

func (c *kafkaClient) Close() {
	c.writers.Close()
	c.readers.Close()
}

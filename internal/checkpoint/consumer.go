package checkpoint

import (
	"context"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// A broker holds an empty fetch for so many milliseconds. A topic whose queue is full must
// sit that out, so it is short while any topic is still being read to its end.
const idleWaitMillis, loadingWaitMillis = 500, 50

// consumer reads any number of checkpoint topics, each into a queue of its own.
type consumer struct {
	client      *connect.Consumer
	stopPolling context.CancelFunc
	polling     sync.WaitGroup
	// claimed holds the topics that it reads or has read. The lock of its Shared guards it.
	claimed map[string]bool

	// mu also orders the binding's assign calls, which are not safe together.
	mu sync.Mutex
	// loading counts the topics that have not been read to their end yet.
	loading int
}

// newConsumer needs a group only because librdkafka does. It neither joins nor commits.
func newConsumer(f *connect.Factory, group, firstTopic string) (*consumer, error) {
	client, err := f.NewConsumer(group, connect.Properties{Secondary: true, Fixed: kafka.ConfigMap{
		"enable.partition.eof":       true,
		"isolation.level":            "read_uncommitted",
		"fetch.min.bytes":            1,
		"fetch.wait.max.ms":          idleWaitMillis,
		"fetch.queue.backoff.ms":     10,
		"queued.max.messages.kbytes": 1024,
		"statistics.interval.ms":     0,
	}})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &consumer{client: client, stopPolling: stop, claimed: map[string]bool{firstTopic: true}}
	c.polling.Go(func() {
		for ctx.Err() == nil {
			client.Poll(time.Minute) // This only renews tokens. What concerns a topic comes through its queue.
		}
	})
	return c, nil
}

// claim is true the first time for each topic.
func (c *consumer) claim(topic string) bool {
	known := c.claimed[topic]
	c.claimed[topic] = true
	return !known
}

func (c *consumer) start(topic string) (*connect.PartitionQueue, error) {
	// If it does not know the leader, librdkafka looks for the beginning only after 500 ms.
	// That wait is all that a failure here costs.
	const metadataMillis = 250
	_, _ = c.client.GetMetadata(&topic, false, metadataMillis)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.client.AssignApart(kafka.TopicPartition{Topic: &topic, Offset: kafka.OffsetBeginning})
}

// beginLoading shortens the wait until loaded is first called.
func (c *consumer) beginLoading() (loaded func()) {
	c.countLoading(1)
	return sync.OnceFunc(func() {
		c.countLoading(-1)
		connect.TrimHeap()
	})
}

func (c *consumer) countLoading(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wait := int64(idleWaitMillis)
	if c.loading += change; c.loading > 0 {
		wait = loadingWaitMillis
	}
	_ = c.client.SetNumber("fetch.wait.max.ms", wait) // Either wait works, only more slowly or at more cost.
}

func (c *consumer) stop(queue *connect.PartitionQueue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue.Close()
}

func (c *consumer) Close() {
	c.stopPolling()
	c.client.InterruptPoll()
	c.polling.Wait()
	c.client.Close()
}

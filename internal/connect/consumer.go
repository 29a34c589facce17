package connect

import (
	"fmt"
	"strconv"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
)

// Consumer is a librdkafka consumer that never commits or resets an offset by itself.
type Consumer struct {
	*kafka.Consumer
	*session
	events       *QueueWatch
	stopWatching func()
	// longestWait keeps a member within its max.poll.interval.ms, since librdkafka does not see it wait.
	longestWait time.Duration
}

// NewConsumer makes a consumer. Somebody must call its Poll for as long as it
// is in use, or it cannot log in with a token.
func (f *Factory) NewConsumer(group string, p Properties) (*Consumer, error) {
	c := &Consumer{longestWait: time.Minute}
	if millis, err := strconv.Atoi(f.Property("max.poll.interval.ms")); err == nil && p.Member {
		c.longestWait = time.Duration(millis) * time.Millisecond / 4
	}
	err := f.credentials.open(func(user map[string]string) (_ login, err error) {
		m := p.around(user)
		f.spareLog(m, p)
		kafkaconf.FitConsumer(m, group)
		c.Consumer, err = kafka.NewConsumer(&m)
		return c.Consumer, err
	})
	if err != nil {
		return nil, fmt.Errorf("make a Kafka consumer: %w", err)
	}
	if c.session, err = f.startSession(c.Consumer, p); err == nil {
		c.events, c.stopWatching, err = watchConsumer(c.handle)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Poll serves the client and returns the next event that is the caller's. It returns
// nil at the time-out, and may do so sooner.
func (c *Consumer) Poll(timeout time.Duration) kafka.Event {
	if timeout > 0 {
		c.events.Wait(time.Now().Add(min(timeout, c.longestWait)))
	}
	return c.serve(c.Consumer.Poll(0))
}

// InterruptPoll keeps the present or the next Poll from waiting.
func (c *Consumer) InterruptPoll() { c.events.Interrupt() }

// Close closes the client. It must not overlap with any other call. It stops waiting for a
// client that does not close in time, as happens when its coordinator does not answer.
func (c *Consumer) Close() {
	if c.stopWatching != nil {
		c.stopWatching()
	}
	c.end(func() { _ = c.Consumer.Close() })
}

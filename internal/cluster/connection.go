package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// dialTimeout covers a slow login.
const dialTimeout = 15 * time.Second

// Connection is a short-lived connection to a subscription's cluster, such as a command's.
// It never joins the group.
type Connection struct {
	Factory *connect.Factory
	Admin   *Admin

	stopPolling context.CancelFunc
	polling     sync.WaitGroup
	// lastError says more than the time-out that a request ends in.
	lastError atomic.Pointer[kafka.Error]
}

// Dial returns a Connection once a broker has answered.
func Dial(ctx context.Context, sub config.Subscription, log *slog.Logger) (*Connection, error) {
	c, err := NewConnection(sub, log)
	if err != nil {
		return nil, err
	}
	if _, err := c.Reach(ctx, dialTimeout); err != nil {
		c.Close()
		return nil, fmt.Errorf("reach Kafka at %s: %s", c.Factory.Property(kafkaconf.Brokers), connect.Explain(err))
	}
	return c, nil
}

// NewConnection makes the clients, without waiting for a broker.
func NewConnection(sub config.Subscription, log *slog.Logger) (*Connection, error) {
	c := &Connection{Factory: connect.NewFactory(sub.Kafka, log)}
	consumer, err := c.Factory.NewConsumer(sub.Group, connect.Properties{})
	if err != nil {
		return nil, err
	}
	if c.Admin, err = NewAdmin(consumer); err != nil {
		consumer.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stopPolling = stop
	c.polling.Go(func() {
		for ctx.Err() == nil {
			if err, ok := consumer.Poll(time.Minute).(kafka.Error); ok && err.Code() != kafka.ErrAllBrokersDown {
				c.lastError.Store(&err)
			}
		}
	})
	return c, nil
}

// Reach counts the cluster's brokers. It waits out one that is down, since
// another may answer, but not a refused login.
func (c *Connection) Reach(ctx context.Context, timeout time.Duration) (brokers int, err error) {
	for deadline := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		asking, cancel := context.WithTimeout(ctx, min(timeout, 2*time.Second))
		_, err := c.Admin.ClusterID(asking)
		cancel()
		if err == nil || ctx.Err() != nil {
			return c.Admin.KnownBrokers(), err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = errNoAnswer
		}
		if cause := c.Factory.LastFailure(); cause != nil {
			err = cause
		} else if last := c.lastError.Load(); last != nil {
			err = *last
		}
		if IsRefusedLogin(err) || time.Now().After(deadline) {
			return 0, err
		}
	}
}

// IsRefusedLogin tells whether the error is a failed login. It also knows a broker that
// refuses by hanging up.
func IsRefusedLogin(err error) bool {
	return code(err) == kafka.ErrAuthentication || strings.Contains(err.Error(), "SASL authentication error")
}

// Client returns the binding's admin client, for the questions that Admin does not ask.
func (c *Connection) Client() *kafka.AdminClient { return c.Admin.client }

// ExplainGroup adds why the group's coordinator cannot be found, which a request
// to it only shows as a time-out.
func (c *Connection) ExplainGroup(err error) error {
	if last := c.lastError.Load(); err != nil && last != nil && last.Code() == kafka.ErrGroupAuthorizationFailed {
		return fmt.Errorf("%w: %s", err, connect.Explain(*last))
	}
	return err
}

// Close ends the connection. It must not overlap with any other call.
func (c *Connection) Close() {
	c.stopPolling()
	c.Admin.consumer.InterruptPoll()
	c.polling.Wait()
	c.Admin.consumer.Close()
}

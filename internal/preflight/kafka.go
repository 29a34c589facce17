package preflight

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

const retryInterval = 100 * time.Millisecond

// A visit is one connection to a subscription's cluster.
type visit struct {
	*Report
	sub     config.Subscription
	factory *connect.Factory
	admin   *cluster.Admin
	// client asks what admin does not: which operations the login is allowed.
	client *kafka.AdminClient
}

func (r *Report) tryKafka(ctx context.Context, sub config.Subscription, timeout time.Duration) {
	v := visit{Report: r, sub: sub, factory: connect.NewFactory(sub.Kafka, slog.New(slog.DiscardHandler))}
	consumer, err := v.factory.NewConsumer(sub.Group, connect.Properties{})
	if err != nil {
		r.fail("brokers", "%s", connect.Explain(err))
		return
	}
	defer consumer.Close()
	if v.admin, err = cluster.NewAdmin(consumer); err == nil {
		v.client, err = kafka.NewAdminClientFromConsumer(consumer.Consumer)
	}
	if err != nil {
		r.fail("brokers", "%s", connect.Explain(err))
		return
	}

	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	polling.Go(func() {
		for ctx.Err() == nil {
			consumer.Poll(50 * time.Millisecond)
		}
	})
	if !v.tryLogin(ctx, timeout) {
		return
	}
	for _, try := range []func(context.Context){v.tryGroup, v.tryTopics, v.tryCheckpoints, v.tryDeadLetters} {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		try(bounded)
		cancel()
	}
}

func (v visit) tryLogin(ctx context.Context, timeout time.Duration) bool {
	brokers := v.factory.Property(kafkaconf.Brokers)
	found, err := v.describeCluster(ctx, timeout)
	switch {
	case err == nil:
		v.pass("brokers", "%s answered, for a cluster of %d broker(s)", brokers, len(found.Nodes))
		v.pass("login", "%s", describeLogin(v.sub.Kafka))
	case isRefusedLogin(err):
		v.fail("login", "%s", connect.Explain(err))
	default:
		v.fail("brokers", "%s: %s", brokers, connect.Explain(err))
	}
	return err == nil
}

// describeCluster waits out a broker that is down, since another may answer, but
// not a refused login.
func (v visit) describeCluster(ctx context.Context, timeout time.Duration) (kafka.DescribeClusterResult, error) {
	for deadline := time.Now().Add(timeout); ; {
		found, err := v.client.DescribeCluster(ctx, kafka.SetAdminRequestTimeout(min(timeout, 2*time.Second)))
		if err == nil || ctx.Err() != nil {
			return found, err
		}
		if cause := v.factory.LastFailure(); cause != nil {
			err = cause
		}
		if isRefusedLogin(err) || time.Now().After(deadline) {
			return found, err
		}
		time.Sleep(retryInterval)
	}
}

// isRefusedLogin also knows a broker that refuses by hanging up.
func isRefusedLogin(err error) bool {
	return hasCode(err, kafka.ErrAuthentication) || strings.Contains(err.Error(), "SASL authentication error")
}

func describeLogin(settings config.Kafka) string {
	protocol := settings.Properties[kafkaconf.Protocol]
	over := "without TLS"
	if strings.HasSuffix(protocol, "ssl") {
		over = "over TLS"
	}
	if strings.HasPrefix(protocol, "sasl") {
		return "accepted with " + settings.Properties[kafkaconf.Mechanism] + ", " + over
	}
	return "accepted without SASL, " + over
}

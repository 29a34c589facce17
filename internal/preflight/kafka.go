package preflight

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// A trial tries one subscription on its cluster.
type trial struct {
	*Report
	*cluster.Visit
	sub config.Subscription
}

func (r *Report) tryKafka(ctx context.Context, sub config.Subscription, timeout time.Duration) {
	visit, err := cluster.NewVisit(sub, slog.New(slog.DiscardHandler))
	if err != nil {
		r.fail("brokers", "%s", connect.Explain(err))
		return
	}
	defer visit.Close()
	t := trial{r, visit, sub}
	if !t.tryLogin(ctx, timeout) {
		return
	}
	for _, try := range []func(context.Context){t.tryGroup, t.tryTopics, t.tryCheckpoints, t.tryDeadLetters} {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		try(bounded)
		cancel()
	}
}

func (t trial) tryLogin(ctx context.Context, timeout time.Duration) bool {
	brokers := t.Factory.Property(kafkaconf.Brokers)
	count, err := t.Reach(ctx, timeout)
	switch {
	case err == nil:
		t.pass("brokers", "%s answered, for a cluster of %d broker(s)", brokers, count)
		t.pass("login", "%s", describeLogin(t.sub.Kafka))
	case cluster.IsRefusedLogin(err):
		t.fail("login", "%s", connect.Explain(err))
	default:
		t.fail("brokers", "%s: %s", brokers, connect.Explain(err))
	}
	return err == nil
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

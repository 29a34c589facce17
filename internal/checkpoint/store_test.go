package checkpoint

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// The tests of package locate cover the store further, together with the decisions that rest on it.

func TestMain(m *testing.M) { os.Exit(bed.Main(m)) }

func newStore(t *testing.T, feed bed.Feed) *Store {
	t.Helper()
	cfg, err := config.Parse(feed.Args())
	bed.Must(t, err)
	sub, log := cfg.Subscriptions[0], slog.New(slog.NewTextHandler(t.Output(), nil))
	conn, err := cluster.NewConnection(sub, log)
	bed.Must(t, err)
	t.Cleanup(conn.Close)
	s := OpenStore(conn.Factory, conn.Admin, sub, log)
	t.Cleanup(s.Close)
	return s
}

func TestATopicThatIsNeverQuietIsRead(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(1)
	operator := newStore(t, feed)
	bed.Until(t, func() error { return operator.SetPaused(t.Context(), true) })
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	others.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			feed.Broker.Client.ProduceSync(ctx, &kgo.Record{Topic: feed.Group + ".checkpoints", Key: []byte("another group's")})
		}
	})
	late := newStore(t, feed)
	bed.Eventually(t, "the pause", func() bool { return late.Readable() && late.Paused() })
}

func TestATopicIsMadeWhereSmallSegmentsAreRefused(t *testing.T) {
	t.Parallel()
	bed.NeedFake(t)
	feed := bed.Private(t, bed.BrokerOptions{}).Feed(1)
	feed.Broker.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1, When: func(r kmsg.Request) bool {
		return len(r.(*kmsg.CreateTopicsRequest).Topics[0].Configs) > 1
	}})
	bed.Eventually(t, "protection", newStore(t, feed).Protected)
}

func TestStoresThatShareClientsKeepApartAndOutlastEachOther(t *testing.T) {
	t.Parallel()
	broker, log := bed.Shared(t), slog.New(slog.NewTextHandler(t.Output(), nil))
	var subs []config.Subscription
	for _, more := range [][]string{nil, nil, {"-X", "client.id=apart"}} {
		cfg, err := config.Parse(append(broker.Feed(1).Args(), more...))
		bed.Must(t, err)
		subs = append(subs, cfg.Subscriptions[0])
	}
	clients := ShareKafkaClients(subs, log)
	if clients[0] == nil || clients[1] != clients[0] || clients[2] != nil {
		t.Fatalf("the clients are %v, want one for the first two subscriptions and none for the third", clients)
	}
	conn, err := cluster.NewConnection(subs[0], log)
	bed.Must(t, err)
	t.Cleanup(conn.Close)
	open := func(sub config.Subscription) *Store {
		s := OpenStoreOn(clients[0].TopicClient(cluster.NewProber(conn.Factory, true), sub), conn.Admin, sub, log)
		t.Cleanup(s.Close)
		return s
	}

	leaving, staying := open(subs[0]), open(subs[1])
	bed.Until(t, func() error { return leaving.SetPaused(t.Context(), true) })
	bed.Until(t, func() error { return staying.Sync(t.Context()) })
	if !leaving.Paused() || staying.Paused() {
		t.Fatalf("paused: %v and %v, want only the first", leaving.Paused(), staying.Paused())
	}
	leaving.Close()
	back := open(subs[0])
	bed.Must(t, staying.SetPaused(t.Context(), true))
	bed.Eventually(t, "both pauses", func() bool { return staying.Paused() && back.Paused() })
}

package locate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestMain(m *testing.M) { os.Exit(bed.Main(m)) }

// pod is one sidecar's locator and checkpoint store.
type pod struct {
	*checkpoint.Store
	*Locator
	admin *cluster.Admin
	t     *testing.T
	feed  bed.Feed
}

func newPod(t *testing.T, feed bed.Feed, flags ...string) pod {
	t.Helper()
	cfg, err := config.Parse(feed.Args(flags...))
	bed.Must(t, err)
	sub, log := cfg.Subscriptions[0], slog.New(slog.NewTextHandler(t.Output(), nil))
	factory := connect.NewFactory(sub.Kafka, log)
	consumer, err := factory.NewConsumer(sub.Group, connect.Properties{})
	bed.Must(t, err)
	t.Cleanup(consumer.Close)
	admin, err := cluster.NewAdmin(consumer)
	bed.Must(t, err)
	s := checkpoint.OpenStore(factory, admin, sub, log)
	t.Cleanup(s.Close)
	noElections := func(context.Context, record.Partition, int32, int64) (int64, int32, error) {
		return 0, 0, errors.New("no leader has changed")
	}
	lookup := fetch.NewLookup(factory, sub.Group, log)
	t.Cleanup(lookup.Close)
	locator := NewLocator(Parts{
		Settings: sub, ReadCommitted: true, Admin: admin, Store: s, Lookup: lookup.RecordsAt, EpochEnd: noElections, History: NewHistory(),
	})
	var running sync.WaitGroup
	running.Go(func() { locator.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return pod{s, locator, admin, t, feed}
}

func (p pod) prepared() pod {
	p.t.Helper()
	bed.Until(p.t, func() error { return p.Prepare(p.t.Context()) })
	return p
}

func (p pod) at(number int32) record.Partition {
	return record.Partition{Topic: p.feed.Topic, Number: number}
}

// locate retries, as the sidecar does, until it has the outcome.
func (p pod) locate(number int32, want string) (result Result) {
	p.t.Helper()
	var err error
	bed.Until(p.t, func() error {
		result, err = p.Locate(p.t.Context(), p.at(number), nil)
		if err == nil || errors.Is(err, recovery.ErrUndecided) || want == "wait" {
			return nil
		}
		return err
	})
	got := fmt.Sprintf("%s at %d", result.Report.GetCause(), result.Position.Offset)
	if errors.Is(err, recovery.ErrUndecided) {
		got = "undecided"
	} else if err != nil {
		got = "wait"
	}
	if got != want {
		p.t.Fatalf("partition %d: got %q (%v), want %q", number, got, err, want)
	}
	return result
}

func (p pod) checkpoint(located Result, offset int64, final bool) error {
	located.Position.Offset = offset
	return p.Write(p.t.Context(), []recovery.Checkpoint{{Partition: p.at(0), Position: located.Position, Term: located.Term, Final: final}})
}

func (p pod) commit(number int32, offset int64, metadata string) {
	p.t.Helper()
	bed.Until(p.t, func() error {
		return p.admin.SetCommits(p.t.Context(), map[record.Partition]record.Commit{p.at(number): {Offset: offset, Metadata: metadata}})
	})
}

func filledFeed(t *testing.T, broker *bed.Broker, partitions int) bed.Feed {
	t.Helper()
	feed := broker.Feed(partitions)
	feed.FillAll(10)
	return feed
}

func fakeFeed(t *testing.T) bed.Feed {
	t.Helper()
	bed.NeedFake(t)
	return filledFeed(t, bed.Private(t, bed.BrokerOptions{}), 2)
}

func TestTheNewestOwnersCheckpointIsRestored(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 1)
	former, owner := newPod(t, feed, "--start", "earliest").prepared(), newPod(t, feed)
	first := former.locate(0, "no_position at 0")
	bed.Must(t, former.checkpoint(first, 3, false))
	second := owner.locate(0, "checkpoint_stale at 3")
	bed.Must(t, owner.checkpoint(second, 7, true))
	bed.Must(t, former.checkpoint(first, 4, true))
	newPod(t, feed, "--start", "latest").prepared().locate(0, "offsets_expired at 7")
}

func TestPodsThatStartTogetherAgreeOnTheOrigin(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 1)
	pods := []pod{newPod(t, feed, "--start", "earliest"), newPod(t, feed, "--start", "latest"), newPod(t, feed, "--start", "latest")}
	var starting sync.WaitGroup
	for _, p := range pods {
		starting.Go(func() { _ = p.Prepare(t.Context()) })
	}
	starting.Wait()
	feed.Fill(0, 5)
	bed.Until(t, func() error { return pods[0].Sync(t.Context()) })
	agreed := pods[0].Stored(pods[0].at(0)).Origin
	if agreed == nil || agreed.Offset != 0 && agreed.Offset != 10 {
		t.Fatalf("the origin is %+v", agreed)
	}
	for _, p := range pods {
		p.locate(0, fmt.Sprint("no_position at ", agreed.Offset))
	}
}

func TestALaterStartDecidesWhatNoneLeftOpen(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 1)
	newPod(t, feed).prepared().locate(0, "undecided")
	newPod(t, feed, "--start", "latest").prepared()
	feed.Fill(0, 5)
	newPod(t, feed, "--start", "earliest").prepared().locate(0, "no_position at 10")
	if origins := len(feed.Broker.ReadAll(feed.Group + ".checkpoints")); origins != 2 {
		t.Errorf("%d origins were written, want 2", origins)
	}
}

func TestATopicThatComesLaterIsNewUnlessTheSettingsAddedIt(t *testing.T) {
	t.Parallel()
	feed, other := filledFeed(t, bed.Shared(t), 1), filledFeed(t, bed.Shared(t), 1)
	late := bed.Feed{Broker: feed.Broker, Topic: bed.Name(t, "late"), Group: feed.Group}
	other.Group = feed.Group
	newPod(t, feed, "--topic", late.Topic, "--start", "latest").prepared()
	late.Broker.CreateTopic(late.Topic, 1)
	late.Fill(0, 5)
	newPod(t, late, "--start", "latest").prepared().locate(0, "new_partition at 0")
	newPod(t, other, "--start", "latest").prepared().locate(0, "no_position at 10")
}

func TestALateOriginDoesNotSkipAPartitionBesideOurCommits(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 2)
	off := newPod(t, feed, "--checkpoint-topic", "off", "--start", "latest").prepared()
	off.commit(0, 10, off.locate(0, "no_position at 10").Position.Text())
	off.locate(1, "no_position at 10")
	newPod(t, feed, "--checkpoint-topic", "off", "--start", "latest").prepared().locate(1, "undecided")
	newPod(t, feed, "--start", "latest").prepared().locate(1, "new_partition at 0")
}

func TestALateOriginDoesNotSkipAPartitionOfAGroupThatWasOnceReset(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 2)
	off := newPod(t, feed, "--checkpoint-topic", "off", "--start", "latest").prepared()
	position := off.locate(0, "no_position at 10").Position
	position.ResetID = "long ago"
	off.commit(0, 10, position.Text())
	newPod(t, feed, "--start", "latest").prepared().locate(1, "new_partition at 0")
}

func TestCommandsReachEveryPod(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 1)
	operator, member := newPod(t, feed, "--start", "latest").prepared(), newPod(t, feed).prepared()
	held := member.locate(0, "no_position at 10").Position
	told := func(what string, holds func() bool) {
		t.Helper()
		for ctx := bed.Context(t); !holds(); {
			select {
			case <-member.Changed():
			case <-ctx.Done():
				t.Fatalf("no signal of %s", what)
			}
		}
	}
	bed.Must(t, operator.SetPaused(t.Context(), true))
	told("the pause", member.Paused)

	target := held
	target.Offset, target.ResetID = 4, "R"
	bed.Must(t, operator.RequestReset(t.Context(), map[record.Partition]recovery.Position{member.at(0): target}))
	told("the reset", func() bool { return member.PendingReset(member.at(0), held) })
	if moved := member.locate(0, "operator_reset at 4").Position; member.PendingReset(member.at(0), moved) {
		t.Error("the reset is still pending")
	}

	_, err := operator.CopyRedriveProgress(t.Context(), member.at(0), held)
	bed.Must(t, err)
	bed.Must(t, operator.Forget(t.Context()))
	told("the end of the pause", func() bool { return !member.Paused() })
	member.locate(0, "undecided")
	if progress := member.RedriveProgress(member.at(0)); progress == nil || progress.Offset != 10 {
		t.Errorf("the redrive's progress is %+v", progress)
	}
}

// slowTopic stands in for a topic that takes long to read.
type slowTopic struct{ checkpoint.TopicClient }

func (s slowTopic) Follow() (checkpoint.Follower, error) {
	follower, err := s.TopicClient.Follow()
	return slowFollower{follower}, err
}

type slowFollower struct{ checkpoint.Follower }

func (s slowFollower) Next(ctx context.Context) kafka.Event {
	time.Sleep(time.Second)
	return s.Follower.Next(ctx)
}

func TestAPodWaitsForALongTopicAndSoKnowsOfThePause(t *testing.T) {
	t.Parallel()
	feed := filledFeed(t, bed.Shared(t), 1)
	operator := newPod(t, feed, "--start", "latest").prepared()
	// At one a second, these take longer to read than a store waits for a topic that is unreadable.
	for range 13 {
		bed.Must(t, operator.SetPaused(t.Context(), false))
	}
	bed.Must(t, operator.SetPaused(t.Context(), true))
	sub, log := operator.parts.Settings, slog.New(slog.NewTextHandler(t.Output(), nil))
	openSlowly := func() *checkpoint.Store {
		factory := connect.NewFactory(sub.Kafka, log)
		s := checkpoint.OpenStoreOn(slowTopic{checkpoint.NewKafkaClients(factory).TopicClient(cluster.NewProber(factory, true), sub)}, operator.admin, sub, log)
		t.Cleanup(s.Close)
		return s
	}
	ofPod, ofCommand := openSlowly(), openSlowly()
	synced := make(chan error, 1)
	go func() { synced <- ofCommand.Sync(t.Context()) }()
	locator := NewLocator(Parts{Settings: sub, ReadCommitted: true, Admin: operator.admin, Store: ofPod})
	bed.Until(t, func() error { return locator.Prepare(t.Context()) })
	if !ofPod.Paused() {
		t.Error("the pod is ready to join, and does not know of the pause")
	}
	bed.Must(t, <-synced)
}

func TestADeletedTopicIsMadeAgainWithItsOriginAndPause(t *testing.T) {
	t.Parallel()
	t.Run("with topic ids", func(t *testing.T) {
		t.Parallel()
		deleteTheTopic(t, bed.Shared(t))
	})
	t.Run("without", func(t *testing.T) {
		t.Parallel()
		bed.NeedFake(t)
		deleteTheTopic(t, bed.Private(t, bed.BrokerOptions{FakeOptions: []kfake.Opt{kfake.MaxVersions(kversion.V2_7_0())}}))
	})
}

func deleteTheTopic(t *testing.T, broker *bed.Broker) {
	feed := filledFeed(t, broker, 2)
	p := newPod(t, feed, "--start", "latest").prepared()
	located := p.locate(0, "no_position at 10")
	bed.Must(t, p.checkpoint(located, 10, false))
	bed.Must(t, p.SetPaused(t.Context(), true))
	feed.Fill(1, 5)
	feed.Broker.DeleteTopic(feed.Group + ".checkpoints")
	bed.Until(t, func() error { return errors.Join(p.Sync(t.Context()), p.checkpoint(located, 10, false)) })

	next := newPod(t, feed, "--start", "latest").prepared()
	next.locate(0, "checkpoint_stale at 10")
	next.locate(1, "no_position at 10")
	if !next.Paused() {
		t.Error("the pause was lost")
	}
}

func TestAForbiddenTopicHoldsOnlyPartitionsWithoutACommitUntilItIsMended(t *testing.T) {
	t.Parallel()
	for _, request := range []kmsg.Key{kmsg.CreateTopics, kmsg.DescribeConfigs, kmsg.Fetch, kmsg.Produce} {
		t.Run(request.Name(), func(t *testing.T) {
			t.Parallel()
			feed := fakeFeed(t)
			fault := feed.Broker.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{request}, Err: kerr.TopicAuthorizationFailed, Count: -1})
			p := newPod(t, feed, "--start", "latest").prepared()
			p.commit(0, 4, "")
			p.locate(0, " at 4")
			p.locate(1, "undecided")
			if p.Protected() || !bed.ContainsAll(p.Problem(), feed.Group+".checkpoints", "cleanup.policy=compact", "Read, Write and DescribeConfigs") {
				t.Errorf("the problem is %q", p.Problem())
			}
			if err := p.SetPaused(t.Context(), true); !errors.Is(err, checkpoint.ErrUnusable) {
				t.Errorf("pausing gave %v", err)
			}
			fault.Remove()
			bed.Until(t, func() error { return p.SetPaused(t.Context(), false) })
			p.locate(1, "no_position at 10")
			bed.Eventually(t, "protection", p.Protected)
		})
	}
}

func TestAnUnreadableTopicIsNeitherAbsentNorFatal(t *testing.T) {
	t.Parallel()
	feed := fakeFeed(t)
	first := newPod(t, feed, "--start", "earliest").prepared()
	first.commit(1, 4, "")
	bed.Must(t, first.checkpoint(first.locate(0, "no_position at 0"), 6, true))
	fault := feed.Broker.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.KafkaStorageError, Count: -1})

	p := newPod(t, feed, "--start", "latest")
	p.locate(0, "wait")
	if term := p.locate(1, " at 4").Term; term != 0 || p.Protected() {
		t.Errorf("term %d, protected %t", term, p.Protected())
	}
	fault.Remove()
	p.locate(0, "offsets_expired at 6")
}

func TestWithCheckpointsOffThereAreNoCommands(t *testing.T) {
	t.Parallel()
	p := newPod(t, filledFeed(t, bed.Shared(t), 1), "--checkpoint-topic", "off", "--start", "earliest").prepared()
	bed.Must(t, p.checkpoint(p.locate(0, "no_position at 0"), 5, true))
	if err := p.SetPaused(t.Context(), true); !errors.Is(err, checkpoint.ErrUnusable) || p.Protected() || p.Problem() != "" {
		t.Errorf("pausing gave %v, and the problem is %q", err, p.Problem())
	}
}

package test

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// outageFeed is a backlog, the length of an outage, and flags with which a
// record could use up its attempts many times over in that time.
func outageFeed(t *testing.T) (feed bed.Feed, dead string, outage time.Duration, args []string) {
	feed = bed.Shared(t).Feed(4)
	dead = feed.Broker.Topic(1)
	args = feed.LongSessions(bed.Cooperative).With("--dead-letter-topic", dead, "--max-attempts", "3", "--backoff-min", "10ms", "--backoff-max", "500ms")
	return feed, dead, sized(time.Minute, 3*time.Second), args
}

func TestAppThatIsDownCausesNoDeadLetter(t *testing.T) {
	t.Parallel()
	feed, dead, outage, args := outageFeed(t)
	// The transports sit out the same outage, in groups of their own.
	feeds, pods := map[podTransport]bed.Feed{}, map[podTransport]*pod{}
	feed.FillAll(1)
	for _, transport := range []podTransport{overStream, overWebhook} {
		feed.Group = bed.Name(t, "group")
		feeds[transport], pods[transport] = feed, newService(t, nil).pod(transport, feed, args...)
		feed.WaitLagZero()
		pods[transport].stopApp()
	}
	feed.FillAll(sized(2500, 250))

	bed.Never(t, outage, "a commit moves", func() bool {
		time.Sleep(quietSpell / 2)
		return feeds[overStream].Committed(0) != 1 || feeds[overWebhook].Committed(0) != 1
	})
	for transport, pod := range pods {
		pod.WaitState(pb.SubscriptionStatus_STATE_WAITING_FOR_APP)
		pod.startApp()
		feeds[transport].WaitLagZero()
		pod.service.wantAllDone(feed, 1)
	}
	wantDeadLetters(t, feed, dead)
}

func TestAppThatFailsEverythingCausesFewDeadLetters(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		feed, dead, outage, args := outageFeed(t)
		each := sized(2500, 250)
		feed.FillAll(each)
		var mended atomic.Bool
		service := newService(t, func(context.Context, bed.Delivery) podOutcome {
			if mended.Load() {
				return appSucceeds
			}
			return appFails
		})
		// Small batches keep the repeats behind each failure cheap.
		pod := service.pod(transport, feed, append(args, "--max-batch", "20")...)
		letters := func() int { return int(feed.Broker.Ends(dead)[0]) }

		bed.Reach(t, "dead letters", 10, letters)
		pod.WaitProbe("/readyz", http.StatusServiceUnavailable, "broken")
		bed.Never(t, outage, "more than a dozen dead letters", func() bool {
			time.Sleep(quietSpell / 2)
			return letters() > 12
		})
		mended.Store(true)
		feed.WaitLagZero()
		if done := len(service.successes()); done+letters() != 4*each || letters() > 12 {
			t.Fatalf("of %d records, %d were done and %d dead-lettered", 4*each, done, letters())
		}
		pod.WaitProbe("/readyz", http.StatusOK)
	})
}

func TestGuardAgainstABrokenAppHasALimit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		outcome podOutcome
		limit   string
		letters int
	}{
		"500":          {appFails, "3", 3},
		"400":          {appRefuses, "3", 3},
		"switched off": {appFails, "0", 40},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			feed := bed.Shared(t).Feed(1)
			feed.Fill(0, 40)
			dead := feed.Broker.Topic(1)
			newService(t, func(context.Context, bed.Delivery) podOutcome { return c.outcome }).pod(overWebhook, feed,
				withFastRetries("--dead-letter-topic", dead, "--max-attempts", "2", "--ordering", "none", "--max-consecutive-dead-letters", c.limit)...)
			letters := func() int { return int(feed.Broker.Ends(dead)[0]) }

			bed.Reach(t, "dead letters", c.letters, letters)
			bed.Never(t, 2*quietSpell, "another dead letter", func() bool { return letters() > c.letters })
		})
	}
}

func TestUnavailableAppIsProbedWithOneRecordAtATime(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		const window, probes = 8, 12
		feed := bed.Shared(t).Feed(1)
		feed.Fill(0, 50)
		dead := feed.Broker.Topic(1)
		var calls, probing atomic.Int32
		windowFull := make(chan struct{})
		service := newService(t, func(ctx context.Context, d bed.Delivery) podOutcome {
			switch call := calls.Add(1); {
			case call < window:
				workingUntil(windowFull)(ctx, d)
			case call == window:
				close(windowFull)
			case call <= window+probes:
				if probing.Add(1) > 1 {
					t.Error("two probes are out at once")
				}
				time.Sleep(30 * time.Millisecond)
				probing.Add(-1)
			default:
				return appSucceeds
			}
			return appIsUnavailable
		})
		service.pod(transport, feed, withFastRetries("--dead-letter-topic", dead, "--max-attempts", "1", "--ordering", "none", "--max-in-flight", "8")...)

		feed.WaitLagZero()
		service.wantAllDone(feed, 1)
		if probed := offsetsIn(service.tries()[window : window+probes]); slices.Min(probed) == slices.Max(probed) {
			t.Errorf("every probe was the same record: %v", probed)
		}
		wantDeadLetters(t, feed, dead)
	})
}

func TestOutagesOfAppAndBrokerHealByThemselves(t *testing.T) {
	t.Parallel()
	broker := bed.Private(t, bed.BrokerOptions{})
	feeds := []bed.Feed{broker.Feed(3), broker.Feed(3)}
	var pods []*pod
	for i, transport := range []podTransport{overStream, overWebhook} {
		pods = append(pods, newService(t, workingFor(time.Millisecond)).pod(transport, feeds[i], withFastRetries()...))
	}
	for range 20 {
		for i, pod := range pods {
			done := len(pod.service.successes())
			feeds[i].FillAll(10)
			pod.service.waitSuccesses(done + 1)
			pod.stopApp()
			feeds[i].Fill(0, 1)
			pod.WaitState(pb.SubscriptionStatus_STATE_WAITING_FOR_APP)
			pod.startApp()
		}
	}

	broker.Stop()
	for _, pod := range pods {
		pod.WaitStatus("word of the outage", func(s *pb.SubscriptionStatus) bool {
			return strings.Contains(s.GetReason()+strings.Join(s.GetProblems(), "\n"), broker.Addr())
		})
		pod.WaitProbe("/livez", http.StatusOK)
	}
	broker.Start()
	for i, pod := range pods {
		feeds[i].FillAll(10)
		feeds[i].WaitLagZero()
		pod.service.wantAllDone(feeds[i], math.MaxInt)
		pod.WaitProbe("/readyz", http.StatusOK)
		wantOnlyFirstStart(t, pod.Sidecar)
	}
}

func TestAppThatStallsGetsNoRepeats(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(1)
	// Several times the memory, so that fetching stops and starts.
	fillSized(feed, 0, 5000, 3000)
	service := newService(t, func(_ context.Context, d bed.Delivery) podOutcome {
		if d.Offset%100 == 0 {
			time.Sleep(50 * time.Millisecond)
		}
		return appSucceeds
	})
	pod := service.pod(overStream, feed, "--max-in-flight", "10", "--memory", "4MiB")

	feed.WaitLagZero()
	pod.stream.WantOffsets(0, bed.Span(0, 5000)...)
	if rebalances := pod.Status().GetTotals().GetRebalances(); rebalances != 1 {
		t.Fatalf("%d rebalances, want only the first", rebalances)
	}
}

func TestSerialHandlerOutlastsAShortDeadline(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"one batch":    nil,
		"many batches": {"--ordering", "none", "--max-batch", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const records, deadline = 100, 4 * time.Second
			feed := bed.Shared(t).Feed(1)
			feed.Fill(0, records)
			dead := feed.Broker.Topic(1)
			sidecar := feed.Run(append(args, "--ack-deadline", deadline.String(), "--dead-letter-topic", dead, "--max-attempts", "1")...)
			app := sidecar.Stream(bed.Script{OnBatch: func(app *bed.StreamApp, batch *pb.Batch) {
				for _, r := range batch.GetRecords() {
					time.Sleep(2 * deadline / records)
					app.TryAck(r.GetAckId())
				}
			}})

			feed.WaitLagZero()
			app.WantOffsets(0, bed.Span(0, records)...)
			wantDeadLetters(t, feed, dead)
		})
	}
}

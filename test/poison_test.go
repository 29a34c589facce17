package test

import (
	"context"
	"slices"
	"testing"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const poisonOffset = 317

func poisonedFeed(t *testing.T) (feed bed.Feed, dead string, args []string) {
	feed = bed.Shared(t).Feed(2)
	feed.Fill(0, 500)
	feed.Fill(1, 100)
	dead = feed.Broker.Topic(1)
	return feed, dead, withFastRetries("--dead-letter-topic", dead, "--max-attempts", "2")
}

func wantAllButThePoisonDone(t *testing.T, service *podService) {
	t.Helper()
	done := map[[2]int64]bool{}
	for _, d := range service.successes() {
		done[[2]int64{int64(d.Partition), d.Offset}] = true
	}
	if len(done) != 599 {
		t.Fatalf("%d of the 599 good records were done", len(done))
	}
}

func TestRecordThatKillsTheAppIsTheOnlyDeadLetter(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		transport podTransport
		args      []string
	}{
		"stream":             {overStream, nil},
		"stream, unordered":  {overStream, []string{"--ordering", "none"}},
		"webhook, unordered": {overWebhook, []string{"--ordering", "none"}},
		"webhook, batches":   {overWebhook, []string{"--webhook-format", "batch"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			feed, dead, args := poisonedFeed(t)
			service := newService(t, failingAt(poisonOffset, appCrashes))
			pod := service.pod(c.transport, feed, append(args, c.args...)...)

			bed.Reach(t, "committed offsets", 600, func() int {
				if pod.crashed.Swap(false) {
					pod.startApp()
				}
				return int(feed.Committed(0) + feed.Committed(1))
			})
			wantDeadLetters(t, feed, dead, poisonOffset)
			wantAllButThePoisonDone(t, service)
		})
	}
}

func TestRecordThatFailsABatchIsTheOnlyDeadLetter(t *testing.T) {
	t.Parallel()
	t.Run("stream", func(t *testing.T) {
		t.Parallel()
		feed, dead, args := poisonedFeed(t)
		service := newService(t, nil)
		feed.Run(args...).Stream(bed.Script{OnBatch: func(app *bed.StreamApp, batch *pb.Batch) {
			deliveries := bed.BatchDeliveries(batch)
			if slices.Contains(offsetsIn(deliveries), poisonOffset) {
				_, _ = app.Client.Nack(app.Context(), &pb.NackRequest{AckIds: []string{batch.GetAckId()}})
				return
			}
			for _, d := range deliveries {
				service.work(app.Context(), d)
			}
			bed.AckAll(app, batch)
		}})

		feed.WaitLagZero()
		wantDeadLetters(t, feed, dead, poisonOffset)
		wantAllButThePoisonDone(t, service)
		service.wantOrder(byPartition)
	})
	for name, outcome := range map[string]podOutcome{"webhook, 500": appFails, "webhook, 400": appRefuses} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			feed, dead, args := poisonedFeed(t)
			service := newService(t, failingAt(poisonOffset, outcome))
			service.pod(overWebhook, feed, append(args, "--webhook-format", "batch")...)

			feed.WaitLagZero()
			wantDeadLetters(t, feed, dead, poisonOffset)
			wantAllButThePoisonDone(t, service)
		})
	}
}

func TestRecordThatAloneMeetsAnUnavailableAppSpendsAttempts(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		feed := bed.Shared(t).Feed(2)
		feed.Fill(0, 3)
		dead := feed.Broker.Topic(1)
		service := newService(t, func(_ context.Context, d bed.Delivery) podOutcome {
			if d.Partition == 0 && d.Offset == 1 {
				return appIsUnavailable
			}
			return appSucceeds
		})
		service.pod(transport, feed, withFastRetries("--dead-letter-topic", dead, "--max-attempts", "2")...)

		bed.Eventually(t, "the commit to pass the record", func() bool {
			feed.Fill(1, 1)
			return feed.Committed(0) == 3
		})
		wantDeadLetters(t, feed, dead, 1)
	})
}

package test

import (
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestStopFinishesWorkThatIsOut(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		feed := bed.Shared(t).Feed(1)
		feed.Fill(0, 5)
		release := make(chan struct{})
		service := newService(t, workingUntil(release))
		pod := service.pod(transport, feed, "--max-batch", "1", "--commit-interval", "1h", "--drain-timeout", "5m")
		service.waitTries(1)

		pod.Signal(syscall.SIGTERM)
		pod.WaitState(pb.SubscriptionStatus_STATE_DRAINING)
		bed.Never(t, quietSpell, "it exits with work out", pod.Exited)
		close(release)
		pod.WaitExit(0)
		if at, members := feed.Committed(0), groupMembers(t, feed); at != 1 || members > 0 {
			t.Fatalf("it left the commit at %d and %d members in the group", at, members)
		}
		wantSame(t, "tried before the stop", offsetsIn(service.tries()), 0)

		service.pod(transport, feed)
		feed.WaitCommit(0, 5)
		service.wantAllDone(feed, 1)
	})
}

func TestStopGivesUpAtTheDrainTimeout(t *testing.T) {
	t.Parallel()
	feed, sidecar, app := openRecords(t, 4, "--drain-timeout", "500ms", "--commit-interval", "1h")
	open := app.Deliveries()
	app.Ack(open[0].AckID, open[2].AckID)

	sidecar.Stop()
	waitRevoking(app)
	if revoked := waitRevoked(app); revoked.GetLost() || revoked.GetPartitions()[0].GetOffset() != 1 {
		t.Errorf("the notice is {%v}", revoked)
	}
	if err := app.WaitEnd(); status.Code(err) != codes.Unavailable {
		t.Errorf("the stream ended with %v", err)
	}

	next := feed.Run().Stream(bed.Script{OnBatch: bed.AckAll})
	feed.WaitCommit(0, 4)
	next.WantOffsets(0, 1, 3)
	if d := next.Deliveries()[0]; d.Attempt != 1 {
		t.Errorf("the stop cost an attempt: %+v", d)
	}
}

func TestStopDuringABackoffLosesNothing(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		feed := bed.Shared(t).Feed(1)
		feed.Fill(0, 3)
		dead := feed.Broker.Topic(1)
		args := []string{"--dead-letter-topic", dead, "--backoff-min", "1h", "--backoff-max", "1h", "--drain-timeout", "1h"}
		first := newService(t, failingAt(1, appFails)).pod(transport, feed, args...)
		waitBlockedAt(first.Sidecar, 1)

		first.Stop()
		if at := feed.Committed(0); at != 1 {
			t.Fatalf("the commit is %d, want 1", at)
		}
		service := newService(t, nil)
		service.pod(transport, feed, args...)
		feed.WaitCommit(0, 3)
		wantSame(t, "the next owner's offsets", offsetsIn(service.tries()), 1, 2)
		wantSame(t, "its attempts at offset 1", service.attemptsAt(1), 2)
		wantDeadLetters(t, feed, dead)
	})
}

func TestStopInEitherOrderLosesNothing(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*testing.T, *pod){
		"app first": func(t *testing.T, p *pod) {
			p.stopApp()
			p.WaitState(pb.SubscriptionStatus_STATE_WAITING_FOR_APP)
			bed.Never(t, 2*time.Second, "it exits by itself", p.Exited)
			p.Stop()
		},
		"sidecar first": func(_ *testing.T, p *pod) {
			p.Signal(syscall.SIGTERM)
			p.WaitState(pb.SubscriptionStatus_STATE_DRAINING)
			p.stopApp()
			p.WaitExit(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachTransport(t, func(t *testing.T, transport podTransport) {
				feed := bed.Shared(t).Feed(2)
				feed.FillAll(250)
				dead := feed.Broker.Topic(1)
				args := withFastRetries("--dead-letter-topic", dead, "--max-attempts", "1", "--drain-timeout", "1h")
				stuck := newService(t, workingUntil(nil))
				first := stuck.pod(transport, feed, args...)
				stuck.waitTries(2)

				stop(t, first)
				service := newService(t, nil)
				service.pod(transport, feed, args...)
				feed.WaitLagZero()
				service.wantAllDone(feed, 1)
				wantDeadLetters(t, feed, dead)
			})
		})
	}
}

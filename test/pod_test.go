package test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// A pod is a sidecar and an app. It lets one test serve both transports.
type pod struct {
	*bed.Sidecar
	service *podService
	// inOrder says that a batch's records are handled one after the other.
	inOrder bool
	hook    *bed.WebhookApp
	stream  *bed.StreamApp
	crashed atomic.Bool
}

type podTransport string

const (
	overStream  podTransport = "stream"
	overWebhook podTransport = "webhook"
)

func eachTransport(t *testing.T, test func(*testing.T, podTransport)) {
	for _, transport := range []podTransport{overStream, overWebhook} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			test(t, transport)
		})
	}
}

// podOutcome is what an app makes of a record.
type podOutcome int

const (
	appSucceeds podOutcome = iota
	appFails
	// appRefuses is Reject on the stream and 400 on the webhook.
	appRefuses
	appIsUnavailable
	appCrashes
)

// podService is the logic that the apps of a group share, and its history.
type podService struct {
	t *testing.T
	// handle may wait until the context ends. Nil succeeds at once.
	handle func(context.Context, bed.Delivery) podOutcome

	mu            sync.Mutex
	started, done []bed.Delivery
}

func newService(t *testing.T, handle func(context.Context, bed.Delivery) podOutcome) *podService {
	return &podService{t: t, handle: handle}
}

// failingAt returns logic that succeeds except at one offset.
func failingAt(offset int64, outcome podOutcome) func(context.Context, bed.Delivery) podOutcome {
	return func(_ context.Context, d bed.Delivery) podOutcome {
		if d.Offset == offset {
			return outcome
		}
		return appSucceeds
	}
}

// workingFor returns logic that takes time and succeeds.
func workingFor(span time.Duration) func(context.Context, bed.Delivery) podOutcome {
	return func(context.Context, bed.Delivery) podOutcome {
		time.Sleep(span)
		return appSucceeds
	}
}

// workingUntil returns logic that succeeds once the channel is closed.
func workingUntil(release <-chan struct{}) func(context.Context, bed.Delivery) podOutcome {
	return func(ctx context.Context, _ bed.Delivery) podOutcome {
		select {
		case <-release:
			return appSucceeds
		case <-ctx.Done():
			return appIsUnavailable
		}
	}
}

func (s *podService) work(ctx context.Context, d bed.Delivery) podOutcome {
	s.note(&s.started, d)
	outcome := appSucceeds
	if s.handle != nil {
		outcome = s.handle(ctx, d)
	}
	if outcome == appSucceeds {
		s.note(&s.done, d)
	}
	return outcome
}

func (s *podService) note(list *[]bed.Delivery, d bed.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, d)
}

// tries returns the records that the logic has begun, repeats included.
func (s *podService) tries() []bed.Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.started)
}

// successes returns the records that the logic has finished, repeats included.
func (s *podService) successes() []bed.Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.done)
}

func (s *podService) waitTries(n int) {
	s.t.Helper()
	bed.Reach(s.t, "tries", n, func() int { return len(s.tries()) })
}

func (s *podService) waitSuccesses(n int) {
	s.t.Helper()
	bed.Reach(s.t, "successes", n, func() int { return len(s.successes()) })
}

// attemptsAt returns the attempt numbers with which an offset was tried.
func (s *podService) attemptsAt(offset int64) (attempts []int) {
	for _, d := range s.tries() {
		if d.Offset == offset {
			attempts = append(attempts, d.Attempt)
		}
	}
	return attempts
}

// wantAllDone expects between 1 and most successes for each of the feed's records.
func (s *podService) wantAllDone(feed bed.Feed, most int) {
	s.t.Helper()
	ends := feed.Broker.Ends(feed.Topic)
	counts := make([][]int, len(ends))
	for partition, end := range ends {
		counts[partition] = make([]int, end)
	}
	for _, d := range s.successes() {
		counts[d.Partition][d.Offset]++
	}
	for partition := range counts {
		for offset, count := range counts[partition] {
			if count < 1 || count > most {
				s.t.Fatalf("offset %d of partition %d was done %d times", offset, partition, count)
			}
		}
	}
}

// wantOrder expects rising offsets among the successes that have the same lane.
func (s *podService) wantOrder(lane func(bed.Delivery) string) {
	s.t.Helper()
	next := map[string]int64{}
	for _, d := range s.successes() {
		name := lane(d)
		if d.Offset < next[name] {
			s.t.Fatalf("in %q, offset %d was done after %d", name, d.Offset, next[name]-1)
		}
		next[name] = d.Offset + 1
	}
}

func byPartition(d bed.Delivery) string { return strconv.Itoa(d.Partition) }
func byKey(d bed.Delivery) string       { return byPartition(d) + "/" + string(d.Key) }

// pod starts a sidecar and its app.
func (s *podService) pod(transport podTransport, feed bed.Feed, args ...string) *pod {
	s.t.Helper()
	p := s.podWithoutApp(transport, feed, args...)
	p.startApp()
	return p
}

func (s *podService) podWithoutApp(transport podTransport, feed bed.Feed, args ...string) *pod {
	s.t.Helper()
	p := &pod{service: s, inOrder: !slices.Contains(args, "key") && !slices.Contains(args, "none")}
	if transport == overWebhook {
		p.hook = bed.StoppedWebhook(s.t, bed.Answer(p.answer))
		args = append(slices.Clip(args), "--webhook", p.hook.URL)
	}
	p.Sidecar = feed.Run(args...)
	return p
}

func (p *pod) startApp() {
	p.service.t.Helper()
	if p.hook != nil {
		p.hook.Start()
		return
	}
	p.stream = p.Stream(bed.Script{OnBatch: func(app *bed.StreamApp, batch *pb.Batch) {
		deliveries := bed.BatchDeliveries(batch)
		if p.inOrder {
			go p.settle(app, deliveries)
			return
		}
		for i := range deliveries {
			go p.settle(app, deliveries[i:i+1])
		}
	}})
}

func (p *pod) stopApp() {
	if p.hook != nil {
		p.hook.Stop()
	} else {
		p.stream.Close()
	}
}

// settle works on records until one fails; the sidecar sends the rest again. A
// verdict that does not arrive shows as a repeat or a stall, so errors are dropped.
func (p *pod) settle(app *bed.StreamApp, deliveries []bed.Delivery) {
	ctx, outcome := app.Context(), appSucceeds
	var done, failed []string
	for _, d := range deliveries {
		if ctx.Err() != nil {
			return
		}
		if outcome = p.service.work(ctx, d); outcome != appSucceeds {
			failed = []string{d.AckID}
			break
		}
		done = append(done, d.AckID)
	}
	if len(done) > 0 && outcome != appCrashes {
		app.TryAck(done...)
	}
	switch outcome {
	case appSucceeds:
	case appFails, appIsUnavailable:
		_, _ = app.Client.Nack(ctx, &pb.NackRequest{AckIds: failed, Reason: "out of stock", Unavailable: outcome == appIsUnavailable})
	case appRefuses:
		_, _ = app.Client.Reject(ctx, &pb.RejectRequest{AckIds: failed, Reason: "no such order"})
		if rest := deliveries[len(done)+1:]; len(rest) > 0 {
			p.settle(app, rest)
		}
	case appCrashes:
		app.Close()
		p.crashed.Store(true)
	}
}

// answer fails a whole request at its first record that fails.
func (p *pod) answer(r *bed.Request) int {
	for _, d := range p.requestDeliveries(r) {
		switch p.service.work(r.HTTP.Context(), d) {
		case appSucceeds:
		case appFails:
			return http.StatusInternalServerError
		case appRefuses:
			return http.StatusBadRequest
		case appIsUnavailable:
			return http.StatusServiceUnavailable
		case appCrashes:
			p.hook.Stop()
			p.crashed.Store(true)
			panic(http.ErrAbortHandler)
		}
	}
	return http.StatusOK
}

func (p *pod) requestDeliveries(r *bed.Request) (deliveries []bed.Delivery) {
	if !strings.Contains(r.HTTP.Header.Get("Content-Type"), "cloudevents-batch") {
		return []bed.Delivery{r.Delivery}
	}
	var events []struct {
		Partition int   `json:"kafkapartition"`
		Offset    int64 `json:"kafkaoffset,string"`
		Attempt   int   `json:"sidecarattempt"`
	}
	if err := json.Unmarshal(r.Body, &events); err != nil {
		p.service.t.Errorf("a batch cannot be read: %v", err)
	}
	for _, e := range events {
		deliveries = append(deliveries, bed.Delivery{Partition: e.Partition, Offset: e.Offset, Attempt: e.Attempt})
	}
	return deliveries
}

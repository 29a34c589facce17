// Package demo runs the real sidecar between an embedded broker and a sample app.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/embedded"
	"github.com/kafkasidecar/kafka-sidecar/internal/server"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

const (
	topic      = "orders"
	group      = "demo"
	partitions = 3
)

// Options say how long the demo runs and which app it feeds.
type Options struct {
	// Duration is 0 for as long as the context lasts.
	Duration time.Duration
	// Webhook is the URL of the user's own app.
	Webhook string
	// NoApp leaves the stream to the user's own app.
	NoApp bool
	// Listen has the listeners that the user has chosen, and KafkaListen the broker's.
	Listen      server.Addresses
	KafkaListen string
}

func (o Options) sampleApp() bool { return o.Webhook == "" && !o.NoApp }

// Run prints what happens to out, and passes the sidecar's warnings on to log. It fails
// if the user's own app has acknowledged nothing.
func Run(ctx context.Context, options Options, out io.Writer, log *slog.Logger) error {
	kafka, err := embedded.StartBroker(options.KafkaListen, partitions)
	if err != nil {
		return err
	}
	defer kafka.Close()
	if err := kafka.CreateTopic(topic, partitions); err != nil {
		return err
	}
	registry, err := embedded.StartRegistry()
	if err != nil {
		return err
	}
	defer registry.Close()
	sidecar, err := startSidecar(ctx, kafka.Address(), options, log)
	if err != nil {
		return err
	}
	printer := &printer{out: out}
	printer.print(introduction(options, kafka.Address(), registry.URL, sidecar.Addresses))

	// The app outlives the sidecar, which drains into it.
	var app sync.WaitGroup
	appCtx, stopApp := context.WithCancel(context.WithoutCancel(ctx))
	if options.sampleApp() {
		app.Go(func() { runSampleApp(appCtx, sidecar.Addresses.GRPC, printer) })
	}
	shop := &shop{kafka: kafka, printer: printer, announce: !options.sampleApp()}
	err = produceOrders(ctx, options.Duration, shop, sidecar.Ended())
	// Stopping changes the reason why records wait.
	running := sidecar.Status()[0]
	if stopErr := sidecar.Stop(); stopErr != nil {
		err = stopErr
	}
	stopApp()
	app.Wait()
	if err != nil {
		return err
	}
	shop.printSummary()
	if !options.sampleApp() && sidecar.Status()[0].GetTotals().GetAcked() == 0 {
		return fmt.Errorf("your app acknowledged no order: %s", telemetry.Printable(whyNoAck(running)))
	}
	return nil
}

func whyNoAck(status *pb.SubscriptionStatus) string {
	for _, p := range status.GetPartitions() {
		if failure := p.GetBlocked().GetLastError(); failure != "" {
			return failure
		}
	}
	return cmp.Or(status.GetReason(), "it has not answered")
}

// produceOrders runs the shop until the time is up, ctx ends or the sidecar does.
func produceOrders(ctx context.Context, duration time.Duration, shop *shop, sidecarEnded <-chan struct{}) error {
	var timeUp <-chan time.Time
	if duration > 0 {
		timeUp = time.After(duration)
	}
	orders, commitChecks := time.Tick(orderInterval), time.Tick(commitCheckInterval)
	// The broker is in this process and answers at once, so a signal can wait for it.
	uncancelled := context.WithoutCancel(ctx)
	err := shop.order(uncancelled)
	for err == nil {
		select {
		case <-orders:
			err = shop.order(uncancelled)
		case <-commitChecks:
			shop.reportCommits()
		case <-timeUp:
			return nil
		case <-ctx.Done():
			return nil
		case <-sidecarEnded:
			return nil
		}
	}
	return err
}

func introduction(options Options, broker, registry string, at server.Addresses) string {
	app := "a sample app that fails now and then"
	try := fmt.Sprintf("  Status        curl http://%s/v1/subscriptions\n", at.HTTP)
	switch {
	case options.Webhook != "":
		app = "your webhook"
	case options.NoApp:
		app = "your app, once it opens a stream"
		try += fmt.Sprintf("  Receive       curl -N http://%s/v1/subscriptions/default/records\n", at.HTTP) +
			fmt.Sprintf("  Acknowledge   curl http://%s/v1/ack -d '{\"ackIds\": [\"ACK_ID\"]}'\n", at.HTTP)
	}
	return fmt.Sprintf(`Orders go from Kafka through the sidecar to %s.
Kafka's committed offset moves only when the app acknowledges. Ctrl-C stops the demo.

  Kafka broker  %s (topic %s, group %s)
  Registry      %s (an empty schema registry, for trying --decode)
  gRPC API      %s
  Live page     http://%s/
%s
`, app, broker, topic, group, registry, at.GRPC, at.HTTP, try)
}

// printer writes the demo's output. Any goroutine may use it.
type printer struct {
	mu  sync.Mutex
	out io.Writer
}

func (p *printer) print(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = io.WriteString(p.out, text) // A demo that nobody reads may as well go on.
}

func (p *printer) printEvent(who, format string, args ...any) {
	p.print(fmt.Sprintf("%s  %-5s  %s\n", time.Now().Format(time.TimeOnly), who, fmt.Sprintf(format, args...)))
}

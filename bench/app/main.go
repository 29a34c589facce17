// Command app plays the benchmark's applications: the Go client, the generated
// one, a Kafka consumer of its own, a webhook receiver, and a bare HTTP client.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
)

type options struct {
	tally.Plan
	role, addr, group, topic, registry, output string
	ackEvery, size, senders, subscriptions     int
	untuned                                    bool
}

func main() {
	var o options
	flag.StringVar(&o.role, "role", "", "client, stream, poll, receive or post")
	flag.StringVar(&o.addr, "addr", "", "the sidecar, the broker or the URL to post to")
	flag.StringVar(&o.group, "group", "", "poll: the consumer group")
	flag.StringVar(&o.topic, "topic", "", "poll: the topic")
	flag.StringVar(&o.registry, "registry", "", "poll: the schema registry, if values are in Avro")
	flag.StringVar(&o.output, "output", "", "stream, poll: the topic that gets a copy of each record, exactly once")
	flag.IntVar(&o.Every, "every", 1, "one record in so many arrives")
	flag.IntVar(&o.FailEvery, "fail-every", 0, "stream, receive: one record in so many always fails")
	flag.IntVar(&o.Records, "records", 0, "records in all")
	flag.IntVar(&o.WarmUp, "warm-up", 0, "records that are not timed")
	flag.DurationVar(&o.Handler, "handler", 0, "the time that each record takes")
	flag.BoolVar(&o.Latency, "latency", false, "measure each record's latency")
	flag.IntVar(&o.ackEvery, "ack-every", 1, "stream: records to collect before acknowledging")
	flag.IntVar(&o.subscriptions, "subscriptions", 0, "stream: how many to open, named s0, s1 and so on; only s0 is counted")
	flag.BoolVar(&o.untuned, "untuned", false, "stream: use the defaults of gRPC and Go")
	flag.IntVar(&o.size, "size", 1024, "post: bytes in a value")
	flag.IntVar(&o.senders, "senders", 64, "post: requests at once")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if (o.role == "client" || o.role == "stream" || o.role == "poll") && !o.untuned {
		// With so small a heap, the default collects after every few batches.
		debug.SetGCPercent(400)
	}
	count := tally.New(o.Plan, os.Stdout)
	switch o.role {
	case "client":
		err = client(ctx, o, count)
	case "stream":
		err = stream(ctx, o, count)
	case "poll":
		err = poll(ctx, o, count)
	case "receive":
		err = receive(ctx, count)
	case "post":
		return post(ctx, o)
	default:
		return fmt.Errorf("-role %q is none of client, stream, poll, receive and post", o.role)
	}
	if missing := count.Missing(); missing > 0 {
		log.Printf("%d of %d records did not arrive", missing, o.Records)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

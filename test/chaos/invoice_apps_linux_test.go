package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/app"
)

// billingApp is a kind of app that does what each order says.
type billingApp struct {
	name string
	// percent is its share of a seed's orders, which goes by its speed.
	percent int
	// start returns the function that ends the app.
	start func(*shopPod) (end func(syscall.Signal))
}

var (
	webhookBilling = billingApp{"webhook", 8, (*shopPod).serveWebhook}
	receiveBilling = billingApp{"receive", 32, (*shopPod).receive}
	goBilling      = billingApp{"go", 32, conformanceApp(".cache/client-go/conformance")}
	billingApps    = []billingApp{
		webhookBilling, receiveBilling, goBilling,
		{"python", 7, conformanceApp(".cache/client-python/venv/bin/python", "clients/python/conformance/app.py")},
		{"asyncio", 7, conformanceApp(".cache/client-python/venv/bin/python", "clients/python/conformance/app.py", "--asyncio")},
		{"typescript", 14, conformanceApp("node", "clients/typescript/build/conformance/app.js")},
	}
)

// conformanceApp runs a client's app, and drops the two lines that it prints for each record.
func conformanceApp(command ...string) func(*shopPod) func(syscall.Signal) {
	return func(p *shopPod) func(syscall.Signal) {
		process := bed.Command{
			Binary: "sh", Args: append([]string{"-c", `exec "$@" >/dev/null`, "sh"}, command...),
			Dir: moduleRoot, Env: []string{"KAFKA_SIDECAR_ADDRESS=" + p.grpcAddr},
		}.Start(p.t)
		return func(sig syscall.Signal) {
			if process.Exited() {
				p.t.Fatalf("the app of %s has ended by itself:\n%s", p.name, process.Output())
			}
			process.Signal(sig)
			process.Wait()
		}
	}
}

// readOrder has the app reject what it cannot read, which the audit then finds.
func readOrder(value []byte) (o order) {
	if err := json.Unmarshal(value, &o); err != nil {
		o.Reject = err.Error()
	}
	return o
}

func (p *shopPod) serveWebhook() func(syscall.Signal) {
	var listener net.Listener
	bed.Until(p.t, func() (err error) { listener, err = net.Listen("tcp", p.webhookAddr); return err })
	server := &http.Server{Handler: http.HandlerFunc(replyWithInvoice)}
	go func() { _ = server.Serve(listener) }() // It ends with Close or Shutdown.
	p.t.Cleanup(func() { server.Close() })
	return func(sig syscall.Signal) {
		if sig == syscall.SIGTERM {
			bed.Must(p.t, server.Shutdown(bed.Context(p.t)))
		}
		server.Close()
	}
}

func replyWithInvoice(w http.ResponseWriter, r *http.Request) {
	value, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	attempt, _ := strconv.Atoi(r.Header.Get("Sidecar-Attempt"))
	switch o := readOrder(value); {
	case o.Reject != "":
		w.WriteHeader(http.StatusUnprocessableEntity)
	case attempt < o.FailUntilAttempt:
		if o.RetryAfterMs > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(o.RetryAfterMs/1000))
		}
		w.WriteHeader(http.StatusInternalServerError)
	default:
		fmt.Fprint(w, o.Outputs[0].Number)
	}
}

// receive is an app on generated code. Either signal cuts its stream.
func (p *shopPod) receive() func(syscall.Signal) {
	ctx, cancel := context.WithCancel(p.t.Context())
	conn, err := app.Dial(p.grpcAddr)
	bed.Must(p.t, err)
	go func() {
		defer conn.Close()
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			receiveOrders(ctx, pb.NewConsumerServiceClient(conn))
		}
	}()
	return func(syscall.Signal) { cancel() }
}

// receiveOrders serves one stream. It answers some records at a time, out of order, and now
// and then much later than their neighbours.
func receiveOrders(ctx context.Context, client pb.ConsumerServiceClient) {
	stream, err := client.Receive(ctx, &pb.ReceiveRequest{})
	for err == nil {
		var message *pb.ReceiveResponse
		message, err = stream.Recv()
		orders := bed.BatchDeliveries(message.GetBatch())
		rand.Shuffle(len(orders), func(i, j int) { orders[i], orders[j] = orders[j], orders[i] })
		for some := range slices.Chunk(orders, 1+rand.IntN(64)) {
			wait := rand.N(20 * time.Millisecond)
			if rand.IntN(200) == 0 {
				wait = rand.N(time.Second)
			}
			time.AfterFunc(wait, func() { answerOrders(ctx, client, some) })
		}
	}
}

// answerOrders ignores errors and ids that are not accepted, since their records come again.
func answerOrders(ctx context.Context, client pb.ConsumerServiceClient, orders []bed.Delivery) {
	call := &pb.AckAndPublishRequest{}
	for _, d := range orders {
		switch o, ids := readOrder(d.Value), []string{d.AckID}; {
		case o.Reject != "":
			_, _ = client.Reject(ctx, &pb.RejectRequest{AckIds: ids})
		case d.Attempt < o.FailUntilAttempt:
			nack := &pb.NackRequest{AckIds: ids}
			if o.RetryAfterMs > 0 {
				nack.Delay = durationpb.New(time.Duration(o.RetryAfterMs) * time.Millisecond)
			}
			_, _ = client.Nack(ctx, nack)
		default:
			invoice := o.Outputs[0]
			call.AckIds = append(call.AckIds, d.AckID)
			call.Records = append(call.Records, &pb.OutputRecord{Topic: invoice.Topic, Key: d.Key, Value: []byte(strconv.Itoa(invoice.Number))})
		}
	}
	// An app that is not sure of an answer repeats its call.
	for range 1 + rand.IntN(20)/19 {
		_, _ = client.AckAndPublish(ctx, call)
	}
}

// Package app is the unreliable application of the chaos runs. It runs as a
// process, so that it can be killed and frozen, and keeps an event log of all that
// it receives and answers.
package app

import (
	"context"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// Config is all that an app process is told.
type Config struct {
	Pod  int
	Seed uint64
	// Epoch is the zero of the event log's times.
	Epoch    time.Time
	EventLog string
	// CalmFile ends all mistakes by existing.
	CalmFile    string
	AckDeadline time.Duration
	// Sidecar is the address of the gRPC API.
	Sidecar string
	// Webhook is the address to serve. When it is empty the app opens a stream.
	Webhook            string
	ConfirmAssignments bool
	// Consume has the app use that call, with so many open batches, in place of Receive.
	Consume     bool
	OpenBatches int
}

type app struct {
	Config
	events *eventLog
	client pb.ConsumerServiceClient
	// open is the present stream of Consume, or nil.
	open atomic.Pointer[consumeStream]

	mu          sync.Mutex
	random      *rand.Rand
	nextMistake time.Time
	// kept are acknowledged deliveries whose ids are sent again much later.
	kept []*delivery
}

// delivery is a delivery with the means to answer it.
type delivery struct {
	check.Delivery
	line    int
	ackIDs  []string
	batchID string
	stalled bool
}

// Run serves until SIGTERM.
func Run(config Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	file, err := os.OpenFile(config.EventLog, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := Dial(config.Sidecar)
	if err != nil {
		return err
	}
	defer conn.Close()
	a := &app{
		Config: config, events: &eventLog{epoch: config.Epoch, file: file},
		client: pb.NewConsumerServiceClient(conn), random: rand.New(rand.NewPCG(config.Seed, 0)),
	}
	go a.repeatOldAcks(ctx)
	if config.Webhook != "" {
		return a.serveWebhook(ctx)
	}
	a.serveStreams(ctx)
	return nil
}

// Dial makes a connection that finds a restarted sidecar at once.
func Dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 30 * time.Millisecond, Multiplier: 1, MaxDelay: 30 * time.Millisecond}, MinConnectTimeout: time.Minute,
		}))
}

func (a *app) note(p *delivery, arrived check.Time) {
	p.At, p.Pod = arrived, a.Pod
	p.line = a.events.write(entry{Delivery: &p.Delivery})
}

// send gives a verdict by RPC.
func (a *app) send(p *delivery, verdict check.Verdict) {
	if len(verdict.Indexes) == 0 {
		return
	}
	meaning := map[string][]int{}
	var ids []string
	if p.batchID != "" && len(verdict.Indexes) == len(p.Numbers) {
		ids, meaning[p.batchID] = []string{p.batchID}, verdict.Indexes
	} else {
		for _, i := range verdict.Indexes {
			ids, meaning[p.ackIDs[i]] = append(ids, p.ackIDs[i]), []int{i}
		}
	}
	verdict.At = a.events.now()
	line := a.events.write(entry{Of: p.line, Verdict: &verdict})
	refusals, err := a.call(verdict, ids)
	if err != nil {
		return // The event log shows it as a verdict without a reply.
	}
	reply := check.Reply{At: a.events.now()}
	for _, refusal := range refusals {
		reply.Refused = append(reply.Refused, meaning[refusal.GetAckId()]...)
	}
	a.events.write(entry{Of: line, Reply: &reply})
}

func (a *app) call(verdict check.Verdict, ids []string) ([]*pb.NotAccepted, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if stream := a.open.Load(); stream != nil {
		return stream.call(ctx, verdict, ids)
	}
	switch verdict.Verb {
	case check.Nack, check.Release:
		reply, err := a.client.Nack(ctx, &pb.NackRequest{AckIds: ids})
		return reply.GetNotAccepted(), err
	case check.Reject:
		reply, err := a.client.Reject(ctx, &pb.RejectRequest{AckIds: ids})
		return reply.GetNotAccepted(), err
	default:
		reply, err := a.client.Ack(ctx, &pb.AckRequest{AckIds: ids, WaitForCommit: verdict.WaitForCommit})
		return reply.GetNotAccepted(), err
	}
}

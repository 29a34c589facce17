package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kafkasidecar/kafka-sidecar/api/fastcodec"
	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
)

const (
	window     = 4 << 20
	readBuffer = 256 << 10
)

// stream uses the generated client. One goroutine receives
// and another acknowledges, so that receiving never waits for a call.
func stream(ctx context.Context, o options, count *tally.Tally) error {
	dialling := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	var calling []grpc.CallOption
	if !o.untuned {
		dialling = append(dialling, grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window), grpc.WithReadBufferSize(readBuffer))
		if o.output != "" {
			dialling = append(dialling, grpc.WithWriteBufferSize(readBuffer))
		}
		calling = append(calling, fastcodec.CallOption())
	}
	conn, err := grpc.NewClient(o.addr, dialling...)
	if err != nil {
		return err
	}
	defer conn.Close()
	client := pb.NewConsumerServiceClient(conn)
	both, ctx := errgroup.WithContext(ctx)
	done := make(chan verdicts, 1024)
	handle := handleSerially(count, o.ackEvery, done)
	if o.Handler > 0 {
		handle = handleConcurrently(count, done)
	}
	if o.output != "" {
		// The next batch of a partition comes only after this one's call, so that keeps the order.
		handle = func(batch *pb.Batch) {
			both.Go(func() error { return publishCopies(ctx, client, batch, o.output, count) })
		}
	}
	both.Go(func() error { return acknowledge(ctx, client, done) })
	var counted string
	if o.subscriptions > 0 {
		counted = "s0"
	}
	both.Go(func() error { return receiveBatches(ctx, client, counted, handle, calling...) })
	for n := 1; n < o.subscriptions; n++ {
		ackOnly := func(batch *pb.Batch) { done <- verdicts{acks: []string{batch.GetAckId()}} }
		both.Go(func() error { return receiveBatches(ctx, client, fmt.Sprint("s", n), ackOnly, calling...) })
	}
	return both.Wait()
}

func receiveBatches(ctx context.Context, client pb.ConsumerServiceClient, subscription string, handle func(*pb.Batch), calling ...grpc.CallOption) error {
	messages, err := client.Receive(ctx, &pb.ReceiveRequest{Subscription: subscription}, calling...)
	if err != nil {
		return err
	}
	for {
		message, err := messages.Recv()
		if err != nil {
			return err
		}
		if batch := message.GetBatch(); batch != nil {
			handle(batch)
		}
	}
}

// verdicts are ack ids. The nacks go first, since an ack of a batch covers all that is left of it.
type verdicts struct{ nacks, acks []string }

// handleSerially handles one record after the other, and acknowledges whole batches
// once they hold ackEvery records.
func handleSerially(count *tally.Tally, ackEvery int, done chan<- verdicts) func(*pb.Batch) {
	var v verdicts
	var held int
	return func(batch *pb.Batch) {
		succeeded := false
		for _, record := range batch.GetRecords() {
			if count.Handle(record.GetValue()) {
				succeeded = true
			} else {
				v.nacks = append(v.nacks, record.GetAckId())
			}
		}
		if succeeded {
			v.acks = append(v.acks, batch.GetAckId())
		}
		if held += len(batch.GetRecords()); held >= ackEvery || count.Missing() == 0 {
			done <- v
			v, held = verdicts{}, 0
		}
	}
}

// handleConcurrently gives each record a goroutine. The sidecar limits their number.
func handleConcurrently(count *tally.Tally, done chan<- verdicts) func(*pb.Batch) {
	return func(batch *pb.Batch) {
		for _, record := range batch.GetRecords() {
			go func() {
				if ids := []string{record.GetAckId()}; count.Handle(record.GetValue()) {
					done <- verdicts{acks: ids}
				} else {
					done <- verdicts{nacks: ids}
				}
			}()
		}
	}
}

// acknowledge sends together the verdicts that came in during the last calls.
func acknowledge(ctx context.Context, client pb.ConsumerServiceClient, done <-chan verdicts) error {
	for {
		var v verdicts
		select {
		case v = <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
		for range len(done) {
			more := <-done
			v.nacks, v.acks = append(v.nacks, more.nacks...), append(v.acks, more.acks...)
		}
		if len(v.nacks) > 0 {
			if err := accepted(client.Nack(ctx, &pb.NackRequest{AckIds: v.nacks, Reason: "the partner is down"})); err != nil {
				return err
			}
		}
		if len(v.acks) > 0 {
			if err := accepted(client.Ack(ctx, &pb.AckRequest{AckIds: v.acks})); err != nil {
				return err
			}
		}
	}
}

func accepted(reply interface{ GetNotAccepted() []*pb.NotAccepted }, err error) error {
	if refused := reply.GetNotAccepted(); err == nil && len(refused) > 0 {
		return fmt.Errorf("%d verdicts were not accepted, the first as %v", len(refused), refused[0].GetCause())
	}
	return err
}

package sidecar_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

func ExampleRun() {
	err := sidecar.Run(func(ctx context.Context, record *sidecar.Record) error {
		log.Printf("shipping %s", record.Value)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

// An app that has other work owns the context.
func ExampleConsume() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	err := sidecar.Consume(ctx, func(ctx context.Context, record *sidecar.Record) error {
		log.Printf("refunding %s", record.Key)
		return nil
	}, sidecar.WithSubscription("refunds"), sidecar.RequireOrdering(sidecar.OrderingKey), sidecar.WithConcurrency(64))
	if err != nil {
		log.Print(err)
	}
}

// A test calls a handler with a record, and looks at the error and the outputs.
func ExampleHandler() {
	handle := func(ctx context.Context, record *sidecar.Record) error {
		var order struct{ Quantity int }
		if err := record.JSON(&order); err != nil {
			return sidecar.Reject(err)
		}
		return record.EmitJSON("invoices", record.Key, map[string]int{"cents": 450 * order.Quantity})
	}

	record := &sidecar.Record{Key: []byte("order-1"), Value: []byte(`{"quantity": 2}`)}
	fmt.Println(handle(context.Background(), record))
	for _, output := range record.Outputs() {
		fmt.Printf("%s %s %s\n", output.Topic, output.Key, output.Value)
	}

	err := handle(context.Background(), &sidecar.Record{Value: []byte("two")})
	fmt.Println(errors.Is(err, sidecar.ErrRejected), err)
	// Output:
	// <nil>
	// invoices order-1 {"cents":900}
	// true the record's value is not JSON (at byte 2)
}

func ExampleRetryAfter() {
	handle := func(ctx context.Context, record *sidecar.Record) error {
		return sidecar.RetryAfter(time.Duration(record.Attempt)*time.Minute, errors.New("the bank has not settled yet"))
	}

	if retry, ok := errors.AsType[*sidecar.RetryAfterError](handle(context.Background(), &sidecar.Record{Attempt: 3})); ok {
		fmt.Println(retry.Delay, retry)
	}
	// Output: 3m0s the bank has not settled yet
}

func ExamplePublisher() {
	publisher, err := sidecar.NewPublisher()
	if err != nil {
		log.Fatal(err)
	}
	defer publisher.Close()
	results, err := publisher.Publish(context.Background(), sidecar.Output{Topic: "orders", Value: []byte(`{"item": "teapot"}`)})
	if err != nil {
		log.Print(err)
		return
	}
	log.Print("written at offset ", results[0].Offset)
}

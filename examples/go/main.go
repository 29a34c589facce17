// Command go takes orders from the sidecar's gRPC stream.
//
//	go run ./examples/go [ADDRESS]
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

// handle is the app's own work. It must be safe to repeat for one record id.
func handle(record *pb.Record) error {
	var order any
	if err := json.Unmarshal(record.GetValue(), &order); err != nil {
		return err
	}
	fmt.Println("handling", record.GetId())
	time.Sleep(100 * time.Millisecond) // Stands for a call to a database.
	return nil
}

func main() {
	address := "127.0.0.1:7070"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	for ctx.Err() == nil {
		if err := receive(ctx, address); ctx.Err() == nil {
			log.Print("reconnecting: ", err)
			time.Sleep(time.Second)
		}
	}
}

func receive(ctx context.Context, address string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	client := pb.NewConsumerServiceClient(conn)
	stream, err := client.Receive(ctx, &pb.ReceiveRequest{})
	if err != nil {
		return err
	}
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		if err := work(ctx, client, message.GetBatch().GetRecords()); err != nil {
			return err
		}
	}
}

func work(ctx context.Context, client pb.ConsumerServiceClient, records []*pb.Record) error {
	// A stop ends the stream, but the record in hand still gets its verdict.
	verdictCtx := context.WithoutCancel(ctx)
	for _, record := range records {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		ids := []string{record.GetAckId()}
		if failure := handle(record); failure != nil {
			// The rest of the batch comes again, behind this record.
			_, err := client.Nack(verdictCtx, &pb.NackRequest{AckIds: ids, Reason: failure.Error()})
			return err
		}
		if _, err := client.Ack(verdictCtx, &pb.AckRequest{AckIds: ids}); err != nil {
			return err
		}
	}
	return nil
}

package goclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

// cannedVariable has the test binary serve canned batches. It holds an ordering and a size of values.
const cannedVariable = "CANNED_SIDECAR"

// The sidecar's default, and the topic of make bench.
const (
	batchRecords = 500
	partitions   = 12
)

func TestMain(m *testing.M) {
	if shape := os.Getenv(cannedVariable); shape != "" {
		log.Fatal(serveCanned(shape))
	}
	m.Run()
}

// BenchmarkRecord gives the client's CPU time for a record whose handler does nothing.
// The server is another process, so that its time does not count.
func BenchmarkRecord(b *testing.B) {
	for _, load := range []struct {
		ordering       string
		size, inFlight int
	}{
		{"partition", 100, 10_000},
		{"partition", 1024, 10_000},
		// An app that keeps up with its sidecar has a small heap, which is collected more often.
		{"partition", 100, 1000},
		{"partition", 1024, 1000},
		{"none", 100, 10_000},
		{"none", 1024, 10_000},
	} {
		b.Run(fmt.Sprintf("%s/%dB/%d_in_flight", load.ordering, load.size, load.inFlight), func(b *testing.B) {
			address := startCanned(b, fmt.Sprint(load.ordering, " ", load.size))
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			var handled atomic.Int64
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime(b)
			must(b, sidecar.Consume(ctx, func(context.Context, *sidecar.Record) error {
				if handled.Add(1) == int64(b.N) {
					stop()
				}
				return nil
			}, sidecar.WithAddress(address), sidecar.WithMaxInFlight(load.inFlight), sidecar.WithLogger(slog.New(slog.DiscardHandler))))
			b.ReportMetric(float64(cpuTime(b)-before)/float64(handled.Load()), "cpu-ns/record")
		})
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func startCanned(b *testing.B, shape string) (address string) {
	server := exec.CommandContext(b.Context(), os.Args[0])
	server.Env, server.Stderr = append(os.Environ(), cannedVariable+"="+shape), os.Stderr
	output, err := server.StdoutPipe()
	must(b, err)
	must(b, server.Start())
	b.Cleanup(func() { _ = server.Wait() })
	_, err = fmt.Fscanln(output, &address)
	must(b, err)
	return address
}

// canned sends the same batches again and again, as fast as they are acknowledged.
type canned struct {
	pb.UnimplementedConsumerServiceServer
	ordered bool
	batches []*pb.ConsumeResponse
}

func serveCanned(shape string) error {
	var ordering string
	var size int
	if _, err := fmt.Sscan(shape, &ordering, &size); err != nil {
		return err
	}
	c := &canned{ordered: ordering == "partition"}
	for number := range 4 * partitions {
		if err := c.addBatch(number, size); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.WriteBufferSize(256 << 10))
	pb.RegisterConsumerServiceServer(server, c)
	fmt.Println(listener.Addr())
	return server.Serve(listener)
}

func (c *canned) addBatch(number, size int) error {
	partition := number % partitions
	token := fmt.Sprintf("%016x", partition)
	batch := &pb.Batch{Topic: "orders", Partition: int32(partition), AckId: fmt.Sprint(token, "-", number)}
	if c.ordered {
		batch.Lane, batch.Follows = token, true
	}
	for i := range batchRecords {
		offset := int64(1_000_000 + number*batchRecords + i)
		batch.Records = append(batch.Records, &pb.Record{
			Id: fmt.Sprintf("%s-%d-%d-0", token, partition, offset), AckId: fmt.Sprint(batch.AckId, "-", offset), Offset: offset,
			Timestamp: timestamppb.Now(), Key: fmt.Append(nil, "order-", i), Value: make([]byte, size), Attempt: 1,
		})
	}
	encoded, err := proto.Marshal(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Batch{Batch: batch}})
	// Unknown fields are sent as they are, so the batch is encoded only once.
	response := &pb.ConsumeResponse{}
	response.ProtoReflect().SetUnknown(encoded)
	c.batches = append(c.batches, response)
	return err
}

func (c *canned) Consume(stream pb.ConsumerService_ConsumeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	maxInFlight := int(first.GetStart().GetReceive().GetMaxInFlight())
	heartbeat := &pb.Heartbeat{AckDeadline: durationpb.New(30 * time.Second)}
	if c.ordered {
		heartbeat.MaxOpenBatches = 4
	}
	err = stream.Send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Heartbeat{Heartbeat: heartbeat}})
	for sent, inFlight := 0, 0; err == nil; {
		if inFlight+batchRecords <= maxInFlight {
			err = stream.Send(c.batches[sent%len(c.batches)])
			sent, inFlight = sent+1, inFlight+batchRecords
			continue
		}
		var request *pb.ConsumeRequest
		if request, err = stream.Recv(); request.GetVerdictId() != 0 {
			err = stream.Send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Result{Result: &pb.VerdictResult{VerdictId: request.GetVerdictId()}}})
		}
		inFlight -= acknowledged(request)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// acknowledged counts the records that a request finishes.
func acknowledged(request *pb.ConsumeRequest) (records int) {
	for _, id := range request.GetAck().GetAckIds() {
		if strings.Count(id, "-") == 1 {
			records += batchRecords
		} else {
			records++
		}
	}
	return records
}

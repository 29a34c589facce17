package goclient

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

func TestRecordsThatAreKeptStayWhole(t *testing.T) {
	const count = 50
	f := newFake(t)
	kept := make(chan *sidecar.Record, count)
	f.consume(func(_ context.Context, record *sidecar.Record) error {
		record.Key = append(record.Key, " and more"...)
		kept <- record
		return nil
	})
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 2000*i) }
	s := f.accept()
	for i := range count {
		s.deliver(0, &pb.Record{Id: fmt.Sprint(i), Key: []byte("key"), Value: value(i)})
		next(t, s.verdicts)
	}
	for i := range count {
		if record := <-kept; record.ID != fmt.Sprint(i) || !bytes.Equal(record.Value, value(i)) {
			t.Errorf("record %d has changed", i)
		}
	}
}

func TestVerdictsOfACutStreamAreResentBeforeTheNextOpens(t *testing.T) {
	f := newFake(t)
	f.consume(func(_ context.Context, record *sidecar.Record) error {
		if record.Partition == 0 {
			record.Emit(sidecar.Output{Topic: "forbidden"})
		}
		return nil
	})
	s := f.accept()
	for partition := range int32(2) {
		s.deliver(partition, &pb.Record{})
		next(t, s.verdicts)
	}
	s.cut()
	f.accept()
	if len(f.calls) != 3 {
		t.Fatalf("%d calls came before the next stream, want 3", len(f.calls))
	}
	wantMessage(t, <-f.calls, &pb.AckAndPublishRequest{AckIds: []string{"0-0"}, Records: []*pb.OutputRecord{{Topic: "forbidden"}}})
	wantMessage(t, <-f.calls, &pb.AckRequest{AckIds: []string{"1-0"}})
	wantMessage(t, <-f.calls, &pb.NackRequest{AckIds: []string{"0-0"}, Reason: "its outputs were refused: not that topic"})
}

func TestSlowHandlerDoesNotKeepTheOtherPartitionsFromReconnecting(t *testing.T) {
	f := newFake(t)
	began := make(chan struct{})
	f.consume(func(_ context.Context, record *sidecar.Record) error {
		if record.Partition == 0 {
			close(began)
			<-t.Context().Done()
		}
		return nil
	})
	s := f.accept()
	s.deliver(0, &pb.Record{})
	next(t, began)
	s.cut()

	s = f.accept()
	s.deliver(1, &pb.Record{})
	wantMessage(t, next(t, s.verdicts).GetAck(), &pb.AckRequest{AckIds: []string{"1-0"}})
}

func TestErrorThatWaitingCannotMendEndsConsumeWithItsCode(t *testing.T) {
	f := newFake(t)
	result := f.consume(succeed)
	f.accept().cut()
	next(t, f.streams).end <- status.Error(codes.NotFound, "no such subscription")
	if err := next(t, result); status.Code(err) != codes.NotFound {
		t.Errorf("got %v", err)
	}
}

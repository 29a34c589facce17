package stream

import (
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// headerAllowance is what the dispatcher reserves for a header beyond its value
// and twice its name.
const headerAllowance = 16

// batchBuilder turns batches into messages that share the records' bytes and
// reuse its own memory. That is safe because Send has marshalled a message when
// it returns, and the server has no stats handler that could keep one.
type batchBuilder struct {
	records slab[pb.Record]
	headers slab[pb.Header]
	times   slab[timestamppb.Timestamp]
}

// build returns a message that is valid until release.
func (b *batchBuilder) build(batch *delivery.Batch) *pb.ReceiveResponse {
	headerCount := 0
	for i := range batch.Items {
		headerCount += len(batch.Items[i].Headers)
	}
	records := b.records.take(len(batch.Items))
	times := b.times.take(len(batch.Items))
	headers := b.headers.take(headerCount)

	for i, out := range records {
		item := &batch.Items[i]
		out.Id, out.AckId, out.Attempt, out.Traceparent = item.ID, item.AckID, item.Attempt, item.Traceparent
		out.Offset, out.Key, out.Value = item.SourceOffset(), item.Key, item.Value
		if t, ok := item.Time(); ok {
			times[i].Seconds, times[i].Nanos = t.Unix(), int32(t.Nanosecond())
			out.Timestamp = times[i]
		}
		out.Headers, headers = headers[:len(item.Headers)], headers[len(item.Headers):]
		for j, header := range item.Headers {
			setHeader(out.Headers[j], header)
		}
	}
	return &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Batch{Batch: &pb.Batch{
		Topic: batch.Partition.Topic, Partition: batch.Partition.Number, AckId: batch.AckID, Records: records,
	}}}
}

// release lets go of the records' bytes, which an idle stream would otherwise pin.
func (b *batchBuilder) release() {
	b.records.release()
	b.headers.release()
	b.times.release()
}

func setHeader(out *pb.Header, header record.Header) {
	out.Key, out.Value = header.Key, header.Value
	if utf8.ValidString(header.Key) {
		return
	}
	out.Key, out.RawKey = strings.ToValidUTF8(header.Key, "\uFFFD"), []byte(header.Key)
	// U+FFFD takes three bytes, so the readable name can outgrow the room kept for it.
	size := protowire.SizeTag(1) + protowire.SizeBytes(proto.Size(out))
	if excess := size - (2*len(header.Key) + len(header.Value) + headerAllowance); excess > 0 {
		out.Key = cut(out.Key, max(len(out.Key)-excess, 0))
	}
}

// slab hands out pointers to zero values that lie in one allocation.
type slab[T any] struct {
	values   []T
	pointers []*T
}

func (s *slab[T]) take(n int) []*T {
	if n > len(s.pointers) {
		s.values = make([]T, max(n, 2*len(s.pointers)))
		s.pointers = make([]*T, len(s.values))
		for i := range s.values {
			s.pointers[i] = &s.values[i]
		}
	}
	s.values = s.values[:n]
	return s.pointers[:n]
}

func (s *slab[T]) release() {
	// One batch with a freak number of headers must not cost memory for good.
	const keepAtMost = 1 << 14
	if len(s.pointers) > keepAtMost {
		*s = slab[T]{}
	}
	clear(s.values)
}

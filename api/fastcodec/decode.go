package fastcodec

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

// The field numbers in this file are those of consumer.proto.

func decodeResponse(data []byte) (*pb.Batch, bool) {
	f := fields{rest: data}
	if !f.more() || f.tag() != 1<<3|delimited {
		return nil, false
	}
	batch := f.bytes()
	if f.failed || f.more() {
		return nil, false
	}
	return decodeBatch(batch)
}

func decodeBatch(data []byte) (*pb.Batch, bool) {
	count := countRecords(data)
	batch := &pb.Batch{Records: make([]*pb.Record, 0, count)}
	d := decoder{
		records: slab[pb.Record]{size: count}, times: slab[timestamppb.Timestamp]{size: count},
		headers: slab[pb.Header]{size: count}, schemas: slab[pb.Schema]{size: count},
	}
	f := fields{rest: data}
	for f.more() {
		switch f.tag() {
		case 1<<3 | delimited:
			batch.Topic = f.text()
		case 2<<3 | varint:
			batch.Partition = int32(f.number())
		case 3<<3 | delimited:
			r := d.records.next()
			batch.Records = append(batch.Records, r)
			f.require(d.record(f.bytes(), r))
		case 4<<3 | delimited:
			batch.AckId = f.text()
		case 5<<3 | delimited:
			batch.Lane = f.text()
		case 6<<3 | varint:
			batch.Follows = f.number() != 0
		default:
			return nil, false
		}
	}
	return batch, !f.failed
}

func countRecords(batch []byte) (count int) {
	for f := (fields{rest: batch}); f.more(); {
		switch f.tag() {
		case 2<<3 | varint, 6<<3 | varint:
			f.number()
		case 3<<3 | delimited:
			count++
			f.bytes()
		default:
			f.bytes()
		}
	}
	return count
}

// decoder holds the memory for one batch's messages.
type decoder struct {
	records slab[pb.Record]
	times   slab[timestamppb.Timestamp]
	headers slab[pb.Header]
	// lists holds every record's headers, one list after another.
	lists []*pb.Header
	// schemas is allocated only once a record has one.
	schemas slab[pb.Schema]
}

func (d *decoder) record(data []byte, r *pb.Record) bool {
	firstHeader := len(d.lists)
	f := fields{rest: data}
	for f.more() {
		switch f.tag() {
		case 1<<3 | delimited:
			r.Id = f.text()
		case 2<<3 | delimited:
			r.AckId = f.text()
		case 3<<3 | varint:
			r.Offset = f.number()
		case 4<<3 | delimited:
			if r.GetTimestamp() == nil {
				r.Timestamp = d.times.next()
			}
			f.require(decodeTime(f.bytes(), r.GetTimestamp()))
		case 5<<3 | delimited:
			r.Key = f.bytes()
		case 6<<3 | delimited:
			r.Value = f.bytes()
		case 7<<3 | delimited:
			h := d.headers.next()
			d.lists = append(d.lists, h)
			r.Headers = d.lists[firstHeader:len(d.lists):len(d.lists)]
			f.require(decodeHeader(f.bytes(), h))
		case 8<<3 | varint:
			r.Attempt = int32(f.number())
		case 9<<3 | delimited:
			r.Traceparent = f.text()
		case 10<<3 | delimited:
			f.require(d.schema(f.bytes(), &r.ValueSchema))
		case 11<<3 | delimited:
			f.require(d.schema(f.bytes(), &r.KeySchema))
		case 12<<3 | delimited:
			r.DecodeError = f.text()
		case 13<<3 | varint:
			r.Redriven = f.number() != 0
		case 14<<3 | varint:
			r.Replayed = f.number() != 0
		default:
			return false
		}
	}
	return !f.failed
}

func (d *decoder) schema(data []byte, field **pb.Schema) bool {
	if *field == nil {
		*field = d.schemas.next()
	}
	s, f := *field, fields{rest: data}
	for f.more() {
		switch f.tag() {
		case 1<<3 | varint:
			s.Id = int32(f.number())
		case 2<<3 | delimited:
			s.Type = f.text()
		case 3<<3 | delimited:
			s.Name = f.text()
		case 4<<3 | delimited:
			s.Guid = f.text()
		default:
			return false
		}
	}
	return !f.failed
}

func decodeTime(data []byte, t *timestamppb.Timestamp) bool {
	f := fields{rest: data}
	for f.more() {
		switch f.tag() {
		case 1<<3 | varint:
			t.Seconds = f.number()
		case 2<<3 | varint:
			t.Nanos = int32(f.number())
		default:
			return false
		}
	}
	return !f.failed
}

func decodeHeader(data []byte, h *pb.Header) bool {
	f := fields{rest: data}
	for f.more() {
		switch f.tag() {
		case 1<<3 | delimited:
			h.Key = f.text()
		case 2<<3 | delimited:
			h.Value = f.bytes()
		case 3<<3 | delimited:
			h.RawKey = f.bytes()
		default:
			return false
		}
	}
	return !f.failed
}

// slab allocates size values at a time.
type slab[T any] struct {
	size int
	free []T
}

func (s *slab[T]) next() *T {
	if len(s.free) == 0 {
		s.free = make([]T, max(s.size, 1))
	}
	value := &s.free[0]
	s.free = s.free[1:]
	return value
}

package chaos

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/audit"
)

const (
	// The keys are a multiple of the partitions, so that each stays in one.
	orderPartitions, orderKeys = 6, 996
	// orderFilter gives an error for an order without an amount.
	orderFilter = `headers[?"type"].orValue("order") == "order" && value.amount > 0`

	// The verb takes a number that makes each version differ.
	avroOrder = `{"type": "record", "name": "Order%d", "fields": [
		{"name": "amount", "type": ["null", "int"]}, {"name": "failUntilAttempt", "type": "int"}, {"name": "retryAfterMs", "type": "int"},
		{"name": "outputs", "type": {"type": "array", "items": {"type": "record", "name": "Output", "fields": [
			{"name": "topic", "type": "string"}, {"name": "key", "type": "string"}, {"name": "json", "type": "int"}]}}}]}`
	protobufOrder = `syntax = "proto3";
		message Order%d { optional int32 amount = 1; int32 failUntilAttempt = 2; int32 retryAfterMs = 3; repeated Output outputs = 4; }
		message Output { string topic = 1; string key = 2; int32 json = 3; }`
	jsonOrder = `{"title": "Order%d", "type": "object"}`
)

// order is a decoded value. It tells the app what to do, in the form that the clients'
// conformance apps follow.
type order struct {
	Amount           *int           `json:"amount,omitempty"`
	Reject           string         `json:"reject,omitempty"`
	FailUntilAttempt int            `json:"failUntilAttempt"`
	RetryAfterMs     int            `json:"retryAfterMs"`
	Outputs          [1]orderOutput `json:"outputs"`
}

// orderOutput is the invoice, whose value is the order's number.
type orderOutput struct {
	Topic  string `json:"topic"`
	Key    string `json:"key"`
	Number int    `json:"json"`
}

// orderSchemas holds the ids of one version.
type orderSchemas struct{ avro, protobuf, json int }

func placeOfOrder(number int) audit.Place {
	return audit.Place{Partition: number % orderPartitions, Offset: number / orderPartitions}
}

// changeSchemas gives the orders from now on ids that no sidecar has seen.
func (s *shop) changeSchemas() {
	load := func(kind, text string) int {
		return s.registry.Load(bed.Schema{Type: kind, Text: fmt.Sprintf(text, s.ordered)})
	}
	s.schemas = orderSchemas{load("AVRO", avroOrder), load("PROTOBUF", protobufOrder), load("JSON", jsonOrder)}
}

// newOrder divides by primes, so that each kind of order meets every key and format.
func (s *shop) newOrder(n int) (*kgo.Record, audit.Fate) {
	const never = 1000
	key := strconv.Itoa(n % orderKeys)
	r := &kgo.Record{Topic: s.feed.Topic, Partition: int32(placeOfOrder(n).Partition), Key: []byte(key)}
	o, fate := order{Amount: new(450), Outputs: [1]orderOutput{{s.invoices, key, n}}}, audit.Billable
	switch {
	case n%53 == 1:
		r.Headers, r.Value = []kgo.RecordHeader{{Key: "type", Value: []byte("note")}}, []byte("in no schema")
		return r, audit.Excluded
	case n%2003 == 2:
		r.Value = []byte("in no schema")
		return r, audit.Bad
	case n%29 == 3:
		o.Amount, fate = new(0), audit.Excluded
	case n%1013 == 4:
		o.Amount, fate = nil, audit.Bad
	case n%1009 == 5:
		o.Reject, fate = "unknown currency", audit.Bad
	case n%4001 == 6:
		o.FailUntilAttempt, fate = never, audit.Bad
	case n%499 == 7:
		o.FailUntilAttempt = shopAttempts
	case n%601 == 8 && s.parking:
		o.FailUntilAttempt = shopAttempts + 1 + n%5/3
	case n%1999 == 9 && s.parking:
		o.FailUntilAttempt, o.RetryAfterMs = shopAttempts, 1000
	}
	switch {
	case o.Reject != "" || n%7 == 0:
		text, err := json.Marshal(o)
		bed.Must(s.t, err)
		r.Value = bed.Framed(s.schemas.json, text)
	case n%7 < 3:
		r.Value = bed.Framed(s.schemas.protobuf, o.protobuf())
	default:
		r.Value = bed.Framed(s.schemas.avro, o.avro())
	}
	return r, fate
}

func (o order) avro() (b []byte) {
	number := func(n int) { b = binary.AppendVarint(b, int64(n)) }
	text := func(s string) { number(len(s)); b = append(b, s...) }
	if o.Amount == nil {
		number(0)
	} else {
		number(1)
		number(*o.Amount)
	}
	number(o.FailUntilAttempt)
	number(o.RetryAfterMs)
	number(len(o.Outputs))
	text(o.Outputs[0].Topic)
	text(o.Outputs[0].Key)
	number(o.Outputs[0].Number)
	number(0) // The array's end.
	return b
}

func (o order) protobuf() []byte {
	number := func(b []byte, field protowire.Number, n int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(n))
	}
	text := func(b []byte, field protowire.Number, s string) []byte {
		return protowire.AppendString(protowire.AppendTag(b, field, protowire.BytesType), s)
	}
	b := []byte{0} // The file's first message.
	if o.Amount != nil {
		b = number(b, 1, *o.Amount)
	}
	b = number(number(b, 2, o.FailUntilAttempt), 3, o.RetryAfterMs)
	output := number(text(text(nil, 1, o.Outputs[0].Topic), 2, o.Outputs[0].Key), 3, o.Outputs[0].Number)
	return text(b, 4, string(output))
}

// order adds so many orders, and returns once Kafka has them.
func (s *shop) order(count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		r, fate := s.newOrder(s.ordered + i)
		records[i] = r
		s.history.Orders[r.Partition] = append(s.history.Orders[r.Partition], audit.Order{Key: string(r.Key), Fate: fate})
	}
	s.feed.Produce(records...)
	for _, r := range records {
		if place := placeOfOrder(s.ordered); int(r.Offset) != place.Offset {
			s.t.Fatalf("the test's own producer has put %v at offset %d", place, r.Offset)
		}
		s.ordered++
	}
}

package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/embedded"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	orderInterval       = 800 * time.Millisecond
	commitCheckInterval = 200 * time.Millisecond
	firstOrder          = 1001
)

var items = []string{"teapot", "notebook", "umbrella", "lamp", "backpack", "kettle", "blanket"}

// order is a record's value.
type order struct {
	Number   int    `json:"order"`
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

func (o order) String() string {
	return fmt.Sprintf("order %d  %d x %-8.8s", o.Number, o.Quantity, o.Item)
}

// shop writes orders and reads from the broker how far the group has come.
type shop struct {
	kafka   *embedded.Broker
	printer *printer
	// announce prints each order, for when no sample app does.
	announce bool

	placed    int
	committed [partitions]int64
}

func (s *shop) order(ctx context.Context) error {
	o := order{Number: firstOrder + s.placed, Item: items[s.placed%len(items)], Quantity: 1 + s.placed%4}
	partition := int32(s.placed % partitions)
	value, err := json.Marshal(o)
	if err != nil {
		return err
	}
	r := record.Record{Timestamp: time.Now().UnixMilli(), Key: fmt.Append(nil, "order-", o.Number), Value: value}
	if err := s.kafka.Write(ctx, record.Partition{Topic: topic, Number: partition}, r); err != nil {
		return err
	}
	s.placed++
	if s.announce {
		s.printer.printEvent("shop", "%s/%d offset %-3d %v  written", topic, partition, s.kafka.Ends(topic)[partition]-1, o)
	}
	return nil
}

// reportCommits prints the commits when they have moved.
func (s *shop) reportCommits() {
	before, commits, ends := s.committed, s.kafka.Committed(group), s.kafka.Ends(topic)
	parts := make([]string, partitions)
	for p := range int32(partitions) {
		s.committed[p] = commits[record.Partition{Topic: topic, Number: p}]
		parts[p] = fmt.Sprintf("%s/%d at %d", topic, p, s.committed[p])
		if waiting := ends[p] - s.committed[p]; waiting > 0 {
			parts[p] += fmt.Sprintf(" (%d not done)", waiting)
		}
	}
	if s.committed != before {
		s.printer.printEvent("kafka", "committed: %s", strings.Join(parts, ", "))
	}
}

func (s *shop) printSummary() {
	s.reportCommits()
	var committed int64
	for _, offset := range s.committed {
		committed += offset
	}
	s.printer.print(fmt.Sprintf("\nStopped. Orders written: %d. Acknowledged and committed: %d.\n", s.placed, committed))
}

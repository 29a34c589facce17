package dispatch_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// laneWithDue opens a lane whose partition has so many parked records of a size, all due.
func laneWithDue(d *dispatch.Dispatcher, number int32, count, size int) *dispatch.Lane {
	p, value := record.Partition{Topic: "t", Number: number}, make([]byte, size)
	scan := park.NewScan("g", park.Extent{})
	found := scan.Want(p, nil)
	for i := range count {
		c := park.Copy{Topic: p.Topic, Record: record.Record{Offset: int64(i), Key: []byte(strconv.Itoa(i)), Value: value}}
		c.ID, _ = park.ParseID(record.NewIDs(p, "").Of(&c.Record))
		key := park.Key("g", c.ID)
		scan.Add([]record.Record{{Offset: int64(i), Key: key, Value: c.Encode(key)}})
	}
	return d.AddParkingLane(p, "", record.ProgressAt(int64(count)), found)
}

func TestPartitionsThatAreDueTogetherShareTheMemory(t *testing.T) {
	t.Parallel()
	const partitions, memory = 48, 4 << 20
	d := dispatch.New(dispatch.Settings{Ordering: ack.OrderKey, Group: "g", Memory: memory}, nil)
	defer d.Close()
	d.Expect(partitions)
	var granted int64
	for number := range int32(partitions) {
		wanted, _ := laneWithDue(d, number, 50, 10<<10).Parked().TakeDue(time.Now())
		if len(wanted) == 0 {
			t.Fatalf("partition %d gets no memory", number)
		}
		granted += park.CostOf(wanted)
	}
	// Each partition's own share may take the lanes past the budget, by half at most.
	if granted > memory*3/2 {
		t.Errorf("%d bytes are being fetched into a budget of %d", granted, memory)
	}
}

func TestParkedRecordsAreFetchedAlthoughThoseBehindThemFillTheMemory(t *testing.T) {
	t.Parallel()
	const memory = 1 << 20
	d := dispatch.New(dispatch.Settings{Ordering: ack.OrderKey, Group: "g", Memory: memory, MaxParked: 1}, nil)
	defer d.Close()
	lane, value := laneWithDue(d, 0, 1, 1), make([]byte, 10<<10)
	for lane.Room() > 0 {
		lane.Append([]record.Record{{Offset: lane.Next(), Key: []byte("0"), Value: value}}, nil, int64(len(value)), 0)
	}
	// The index of a partition that is taken over leaves the lanes less than they hold.
	laneWithDue(d, 1, 4000, 1)
	if wanted, _ := lane.Parked().TakeDue(time.Now()); len(wanted) != 1 {
		t.Errorf("%d parked records are fetched, and only their end frees the memory", len(wanted))
	}
}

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

func TestARecordWhoseCopyIsWrittenDuringItsSkipIsSkippedOnce(t *testing.T) {
	t.Parallel()
	d := dispatch.New(dispatch.Settings{Ordering: ack.OrderKey, Group: "g", Memory: 1 << 20, MaxParked: 10}, nil)
	defer d.Close()
	lane := laneWithDue(d, 0, 1, 1)
	parked, offsets := lane.Parked(), record.Range{From: 1, To: 3}
	lane.Append([]record.Record{{Offset: 1, Key: []byte("0")}, {Offset: 2, Key: []byte("0")}}, nil, 0, 0)
	copies, _, _ := parked.TakeWrites()
	skip := lane.BeginSkip(offsets, "")
	if len(copies.Writes) != 2 || len(skip.DeadLetters) != 2 {
		t.Fatalf("there are %d copies and %d dead letters", len(copies.Writes), len(skip.DeadLetters))
	}
	parked.Written(park.Written{Results: []park.Result{{Offset: 1}, {Offset: 2}}})
	// Only the first dead letter is written, so the second record must stay parked.
	skip.Finish(record.Range{From: 1, To: 2}, record.NoEpoch, 1)
	if left, _ := parked.BeginSkip(offsets); len(left) != 1 || left[0].ID.Offset != 2 {
		t.Errorf("the parked records that are left to skip are %v", left)
	}
	if round, _, _ := parked.TakeWrites(); len(round.Writes) != 1 || round.Writes[0] != (park.Write{ID: copies.Writes[0].ID}) {
		t.Errorf("the writes are %v, and not the skipped record's tombstone", round.Writes)
	}
}

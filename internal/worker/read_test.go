package worker

import (
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// emptyReplica is a broker whose high watermark is still 0.
type emptyReplica struct{ Queue }

func (emptyReplica) Read(int64) fetch.Batch { return fetch.Batch{AtEnd: true} }

func TestOnlyTheLeadersEndShowsThatAParkedRecordWasCutFromTheLog(t *testing.T) {
	t.Parallel()
	dispatcher := dispatch.New(dispatch.Settings{Ordering: ack.OrderKey, Group: "g", Memory: 1 << 20}, nil)
	defer dispatcher.Close()
	w := &Worker{parts: &Parts{}, partition: record.Partition{Topic: "t"}, position: &recovery.Position{TopicID: "id"}}
	id, _ := park.ParseID(record.NewIDs(w.partition, "id").Of(&record.Record{Offset: 1}))
	c, scan := park.Copy{ID: id, Topic: "t"}, park.NewScan("g", park.Extent{})
	found := scan.Want(w.partition, nil)
	scan.Add([]record.Record{{Key: park.Key("g", id), Value: c.Encode(park.Key("g", id))}})
	w.lane = dispatcher.AddParkingLane(w.partition, "id", record.ProgressAt(0), found)

	if err := w.transferBatch(t.Context(), &fetchState{lane: w.lane, queue: emptyReplica{}, progressed: true}, 1); err != nil {
		t.Fatal(err)
	}
	w.measure(record.Log{End: 2, Stable: 2}, true)
	w.measure(record.Log{}, false)
	if wanted, _ := w.lane.Parked().TakeDue(time.Now()); len(wanted) > 0 {
		t.Fatal("it is due before offset 0 has been read, which may have its key")
	}
	w.measure(record.Log{}, true)
	if wanted, _ := w.lane.Parked().TakeDue(time.Now()); len(wanted) != 1 {
		t.Error("it still waits for a log that no longer has it")
	}
}

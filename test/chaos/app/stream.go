package app

import (
	"cmp"
	"context"
	"log"
	"strconv"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// stopGrace is how long a stopping app goes on with the work that it holds.
const stopGrace = 200 * time.Millisecond

func (a *app) receive(ctx context.Context) {
	trap := ambush{armed: map[check.Partition]bool{}, openers: map[check.Partition]*parcel{}}
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		stream, err := a.client.Receive(ctx, &pb.ReceiveRequest{ConfirmAssignments: a.ConfirmAssignments})
		for err == nil {
			var message *pb.ReceiveResponse
			if message, err = stream.Recv(); err == nil {
				a.take(message, trap)
			}
		}
		log.Print("the stream ended: ", err)
	}
	time.Sleep(stopGrace)
}

func (a *app) take(message *pb.ReceiveResponse, trap ambush) {
	for _, place := range message.GetAssigned().GetPartitions() {
		trap.armed[check.Partition{Topic: place.GetTopic(), Index: place.GetPartition()}] = true
	}
	if id := cmp.Or(message.GetAssigned().GetAckId(), message.GetRevoking().GetAckId()); id != "" {
		go func() {
			if _, err := a.call(check.Verdict{Verb: check.Ack}, []string{id}); err != nil {
				log.Print("confirming a notice: ", err)
			}
		}()
	}
	batch := message.GetBatch()
	if batch == nil {
		return
	}
	p := &parcel{batchID: batch.GetAckId()}
	p.Partition = check.Partition{Topic: batch.GetTopic(), Index: batch.GetPartition()}
	for _, r := range batch.GetRecords() {
		p.add(string(r.GetValue()), r.GetOffset(), r.GetAckId())
	}
	a.note(p, a.journal.now())
	pl := a.plan(p)
	if stale := trap.spring(p, pl); stale != nil {
		go func() { a.send(stale, stale.wholly(check.Ack)); a.send(p, p.wholly(check.Nack)) }()
		return
	}
	go a.answer(p, pl)
}

func (p *parcel) add(value string, offset int64, ackID string) {
	p.Numbers, p.Offsets, p.ackIDs = append(p.Numbers, numberIn(value)), append(p.Offsets, offset), append(p.ackIDs, ackID)
}

// numberIn gives 0, which no record has, for what is no number.
func numberIn(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

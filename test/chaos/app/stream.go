package app

import (
	"cmp"
	"context"
	"log"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// stopGrace is how long a stopping app goes on with the work that it holds.
const stopGrace = 200 * time.Millisecond

// streamMessage is a message of Receive or of Consume.
type streamMessage interface {
	GetAssigned() *pb.Assigned
	GetRevoking() *pb.Revoking
	GetBatch() *pb.Batch
}

// serveStreams opens one stream after another.
func (a *app) serveStreams(ctx context.Context) {
	stale := staleAcks{assigned: map[check.Partition]bool{}, firsts: map[check.Partition]*delivery{}}
	serve := a.receive
	if a.Consume {
		serve = a.consume
	}
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		log.Print("the stream ended: ", serve(ctx, stale))
	}
	time.Sleep(stopGrace)
}

func (a *app) receive(ctx context.Context, stale staleAcks) error {
	stream, err := a.client.Receive(ctx, &pb.ReceiveRequest{ConfirmAssignments: a.ConfirmAssignments})
	for err == nil {
		var message *pb.ReceiveResponse
		if message, err = stream.Recv(); err == nil {
			a.take(message, stale)
		}
	}
	return err
}

func (a *app) take(message streamMessage, stale staleAcks) {
	for _, place := range message.GetAssigned().GetPartitions() {
		stale.assigned[check.Partition{Topic: place.GetTopic(), Index: place.GetPartition()}] = true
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
	p := &delivery{batchID: batch.GetAckId()}
	p.Partition = check.Partition{Topic: batch.GetTopic(), Index: batch.GetPartition()}
	for _, r := range batch.GetRecords() {
		p.add(r.GetValue(), r.GetOffset(), r.GetAckId())
		p.Redriven = r.GetRedriven()
	}
	a.note(p, a.events.now())
	pl := a.plan(p)
	if old := stale.replace(p, pl); old != nil {
		go func() { a.send(old, old.wholly(check.Ack)); a.send(p, p.wholly(check.Nack)) }()
		return
	}
	go a.answer(p, pl)
}

func (p *delivery) add(value []byte, offset int64, ackID string) {
	p.Numbers, p.Offsets, p.ackIDs = append(p.Numbers, Number(value)), append(p.Offsets, offset), append(p.ackIDs, ackID)
}

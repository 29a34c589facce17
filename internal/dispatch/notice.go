package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// maxUntold bounds the recoveries kept for an app that is not there.
const maxUntold = 1000

type noticeKind int

const (
	assigned noticeKind = iota + 1
	revoking
)

// notice is a message for one session that is not a batch.
type notice struct {
	message *pb.ReceiveResponse
	// The rest is set for the kinds that can be confirmed.
	kind    noticeKind
	seq     uint64
	session *session
	lanes   []*Lane
}

// noticeBoard keeps the notices that wait for an ack or for a session.
type noticeBoard struct {
	token   token
	lastSeq uint64
	awaited map[uint64]*notice
	untold  []*pb.ReceiveResponse
}

// Revoke stops handing out the lanes' records and tells the app by when it
// should be done with them. Lane.Settled says when it is.
func (d *Dispatcher) Revoke(lanes []*Lane, deadline time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	lanes = slices.DeleteFunc(slices.Clone(lanes), func(l *Lane) bool { return l.draining || l.closed })
	told := slices.DeleteFunc(slices.Clone(lanes), func(l *Lane) bool { return l.redrive })
	for _, s := range d.sessions {
		if !s.options.Notices || len(told) == 0 {
			continue
		}
		n, ackID := s.confirmable(revoking)
		n.message = &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Revoking{Revoking: &pb.Revoking{
			Partitions: placesOf(told), Deadline: timestamppb.New(deadline), AckId: ackID,
		}}}
		if s.reachable {
			n.await(told...)
		}
		s.push(n)
	}
	for _, lane := range lanes {
		lane.draining = true
		lane.changed()
	}
}

// Revoked tells the app that the lanes are gone.
func (d *Dispatcher) Revoked(lanes []*Lane, lost bool) {
	if len(lanes) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.broadcast(&pb.ReceiveResponse{Message: &pb.ReceiveResponse_Revoked{
		Revoked: &pb.Revoked{Partitions: placesOf(lanes), Lost: lost},
	}})
}

// Report tells the app of a recovery, now or when it next connects.
func (d *Dispatcher) Report(recovery *pb.Recovery) {
	d.mu.Lock()
	defer d.mu.Unlock()
	message := &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Recovery{Recovery: recovery}}
	if !d.broadcast(message) && len(d.notices.untold) < maxUntold {
		d.notices.untold = append(d.notices.untold, message)
	}
}

func (d *Dispatcher) broadcast(message *pb.ReceiveResponse) (heard bool) {
	for _, s := range d.sessions {
		if s.options.Notices {
			s.push(&notice{message: message})
			heard = true
		}
	}
	return heard
}

// catchUp tells a new session what it has missed.
func (s *session) catchUp() {
	if !s.options.Notices {
		return
	}
	for _, message := range s.d.notices.untold {
		s.push(&notice{message: message})
	}
	s.d.notices.untold = nil
	byPartition := func(a, b *Lane) int { return a.partition.Compare(b.partition) }
	for _, lane := range slices.SortedFunc(maps.Values(s.d.lanes), byPartition) {
		if !lane.redrive && !lane.draining {
			s.announce(lane)
		}
	}
}

// announce adds the lane to an assignment that is still to be sent, or starts one.
func (s *session) announce(lane *Lane) {
	if !s.options.Notices {
		return
	}
	if len(s.notices) == 0 || s.notices[len(s.notices)-1].kind != assigned {
		n, ackID := s.confirmable(assigned)
		n.message = &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Assigned{Assigned: &pb.Assigned{AckId: ackID}}}
		s.push(n)
	}
	n := s.notices[len(s.notices)-1]
	message := n.message.GetAssigned()
	message.Partitions = append(message.Partitions, placesOf([]*Lane{lane})...)
	n.await(lane)
}

func placesOf(lanes []*Lane) []*pb.PartitionOffset {
	places := make([]*pb.PartitionOffset, len(lanes))
	for i, l := range lanes {
		places[i] = &pb.PartitionOffset{Topic: l.partition.Topic, Partition: l.partition.Number, Offset: l.ledger.Offset()}
	}
	return places
}

// confirmable makes a notice, with an ack id if the session asked to confirm.
func (s *session) confirmable(kind noticeKind) (n *notice, ackID string) {
	n = &notice{kind: kind, session: s}
	if !s.options.Confirm {
		return n, ""
	}
	board := &s.d.notices
	board.lastSeq++
	n.seq = board.lastSeq
	return n, string(appendBatchID(nil, board.token, n.seq))
}

func (n *notice) await(lanes ...*Lane) {
	if n.seq == 0 {
		return
	}
	n.session.d.notices.awaited[n.seq] = n
	n.lanes = append(n.lanes, lanes...)
	for _, lane := range lanes {
		lane.unconfirmed = append(lane.unconfirmed, n)
	}
}

func (l *Lane) awaitsConfirmation(s *session) bool {
	return slices.ContainsFunc(l.unconfirmed, func(n *notice) bool { return n.session == s })
}

// confirm is false for a notice that never was.
func (b *noticeBoard) confirm(seq uint64) bool {
	if n := b.awaited[seq]; n != nil {
		delete(b.awaited, seq)
		for _, lane := range n.lanes {
			lane.unconfirmed = slices.DeleteFunc(lane.unconfirmed, func(other *notice) bool { return other == n })
			lane.changed()
		}
		n.lanes = nil
	}
	return seq > 0 && seq <= b.lastSeq
}

func (b *noticeBoard) dropSession(s *session) {
	for seq, n := range b.awaited {
		if n.session == s {
			b.confirm(seq)
		}
	}
}

func (b *noticeBoard) dropLane(lane *Lane) {
	for _, n := range lane.unconfirmed {
		if n.lanes = slices.DeleteFunc(n.lanes, func(other *Lane) bool { return other == lane }); len(n.lanes) == 0 {
			delete(b.awaited, n.seq)
		}
	}
	lane.unconfirmed = nil
}

func (s *session) push(n *notice) {
	s.notices = append(s.notices, n)
	s.wake.Send()
	s.noticeDue.Send()
}

func (s *session) popNotice() *pb.ReceiveResponse {
	n := s.notices[0]
	s.notices[0], s.notices = nil, s.notices[1:]
	return n.message
}

// NextNotice waits for the next notice.
func (s *session) NextNotice(ctx context.Context) (*pb.ReceiveResponse, error) {
	for {
		if message, err := s.pollNotice(); message != nil || err != nil {
			return message, err
		}
		select {
		case <-s.noticeDue:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *session) pollNotice() (message *pb.ReceiveResponse, err error) {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if len(s.notices) > 0 {
		message = s.popNotice()
	} else if s.closed || s.d.closed {
		err = delivery.ErrClosed
	}
	return message, err
}

// Confirm acknowledges a notice.
func (s *session) Confirm(ackID string) {
	s.d.mu.Lock()
	defer s.d.mu.Unlock()
	if id, ok := parseAckID(ackID); ok && id.token == s.d.notices.token {
		s.d.notices.confirm(id.ref.Seq)
	}
}

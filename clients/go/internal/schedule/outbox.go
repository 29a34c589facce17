package schedule

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const (
	// maxAckIDs keeps a message well under what the sidecar takes, and serves at once.
	maxAckIDs = 10_000
	// confirmEvery is after how many messages an ack or nack asks for a result.
	confirmEvery = 32
)

// message is a request for the stream.
type message struct {
	wire.Verdict
	// number rises in the order of sending. It is the ID, if the message has one.
	number uint64
	sent   bool
	// lane and verdict are set if the verdict may be refused.
	lane    *lane
	verdict verdict
}

// outbox holds verdicts until the sidecar is known to have them.
//
// A stream that breaks may lose the last that were sent. If later ones then
// counted, an old record would come again after newer ones. So they are all sent again.
type outbox struct {
	// lastAsked is the number of the last ack or nack that asked for a result.
	lastNumber, lastAsked uint64
	ready                 []*message
	// awaited holds, by number, the messages that may be refused, from when they are ready.
	awaited map[uint64]*message
	// unconfirmed holds the acks and nacks that were sent after the last message with a result.
	unconfirmed []*message
}

// add queues a verdict that cannot be refused. It joins the last message if it can.
func (o *outbox) add(v wire.Verdict) {
	if n := len(o.ready); n > 0 && v.Verb != wire.Nack {
		if last := o.ready[n-1]; last.Verb == v.Verb && !last.sent && len(last.AckIDs)+len(v.AckIDs) <= maxAckIDs {
			last.AckIDs = append(last.AckIDs, v.AckIDs...)
			return
		}
	}
	for ids := range slices.Chunk(v.AckIDs, maxAckIDs) {
		v.AckIDs = ids
		if m := o.push(v); m.lasting() && m.number >= o.lastAsked+confirmEvery {
			m.ID, o.lastAsked = m.number, m.number
		}
	}
}

func (o *outbox) addAwaited(l *lane, v verdict) {
	m := o.push(v.encode())
	m.ID, m.lane, m.verdict = m.number, l, v
	o.awaited[m.number] = m
}

func (o *outbox) push(v wire.Verdict) *message {
	o.lastNumber++
	m := &message{Verdict: v, number: o.lastNumber}
	o.ready = append(o.ready, m)
	return m
}

// lasting tells whether the message means anything once its stream has ended.
func (m *message) lasting() bool { return m.Verb != wire.Extend && m.Verb != wire.Release }

// confirm takes the ID of a result, and returns its message if that was awaited. The
// sidecar applies verdicts in order, so it has the earlier ones too.
func (o *outbox) confirm(id uint64) *message {
	o.unconfirmed = slices.DeleteFunc(o.unconfirmed, func(m *message) bool { return m.number <= id })
	m := o.awaited[id]
	delete(o.awaited, id)
	return m
}

// rewind makes all that the sidecar may not have ready again. Each then asks for a result.
func (o *outbox) rewind() {
	o.ready = slices.DeleteFunc(o.ready, func(m *message) bool { return m.lane != nil || !m.lasting() })
	o.ready = slices.AppendSeq(append(o.ready, o.unconfirmed...), maps.Values(o.awaited))
	slices.SortFunc(o.ready, func(a, b *message) int { return cmp.Compare(a.number, b.number) })
	o.unconfirmed = nil
	for _, m := range o.ready {
		m.ID = m.number
	}
}

func (o *outbox) empty() bool { return len(o.ready) == 0 && len(o.awaited) == 0 }

// NextVerdict returns what is to be sent next, or nil. It may grow until Sent is called.
func (s *Scheduler) NextVerdict() *wire.Verdict {
	if len(s.outbox.ready) == 0 {
		return nil
	}
	return &s.outbox.ready[0].Verdict
}

// Sent says that the stream has taken what NextVerdict returned.
func (s *Scheduler) Sent() {
	o := &s.outbox
	m := o.ready[0]
	o.ready[0], o.ready = nil, o.ready[1:]
	m.sent = true
	if m.lane == nil && m.lasting() {
		o.unconfirmed = append(o.unconfirmed, m)
	}
}

// Undelivered tells whether a verdict was never sent, or still waits for its result.
func (s *Scheduler) Undelivered() bool {
	return len(s.outbox.awaited) > 0 || slices.ContainsFunc(s.outbox.ready, func(m *message) bool { return m.lasting() && !m.sent })
}

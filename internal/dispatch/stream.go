package dispatch

import (
	"cmp"
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// Stream is a session that sends batches, notices and heartbeats in one sequence. The
// app's verdicts come back through Settler. It is safe for concurrent use.
type Stream struct{ *session }

// streamState is what only a stream's session has.
type streamState struct {
	heartbeats heartbeatState
	// lastExpiredAt is when a missed deadline last cost an attempt.
	lastExpiredAt time.Time
	// sendingSince is when the transport was handed the message that it is still sending, or zero.
	sendingSince time.Time
}

// OpenStream starts a stream. The caller must close it.
func (d *Dispatcher) OpenStream(options delivery.StreamOptions) *Stream {
	s := d.newSession(sessionOptions{
		maxInFlight: options.MaxInFlight, maxInFlightBytes: options.MaxInFlightBytes,
		maxBatch: options.MaxBatch, maxMessageBytes: options.MaxMessageBytes,
		notices: true, confirm: options.Confirm,
	})
	s.stream, s.reachable = &streamState{}, true
	if options.Lanes && d.settings.Ordering == ack.OrderPartition {
		s.holder.OpenBatches = cmp.Or(options.OpenBatches, d.settings.MaxOpenBatches)
	}
	d.addSession(s)
	return &Stream{s}
}

// Finish is Close for an app that has said that it stops. No record is suspected of crashing it.
func (s *Stream) Finish() { s.close(false) }

// Next waits for the next message.
func (s *Stream) Next(ctx context.Context) (delivery.Message, error) {
	var timer *time.Timer
	for {
		if err := ctx.Err(); err != nil {
			s.wake.Send() // The signal that this caller took may be another's.
			return delivery.Message{}, err
		}
		message, wait, err := s.poll()
		if err != nil || message != (delivery.Message{}) {
			return message, err
		}
		var heartbeatDue <-chan time.Time
		if wait > 0 {
			if timer == nil {
				timer = time.NewTimer(wait)
			} else {
				timer.Reset(wait)
			}
			heartbeatDue = timer.C
		}
		select {
		case <-s.wake:
		case <-heartbeatDue:
		case <-ctx.Done():
		}
	}
}

// poll returns a message, or how long until a heartbeat may be due.
func (s *Stream) poll() (message delivery.Message, wait time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, state := time.Now(), s.stream
	switch {
	case state.heartbeats.lastMessage.IsZero() && !s.parts.sessions.closed:
		message.Heartbeat = s.heartbeat(delivery.NoLimit)
	case len(s.notices) > 0:
		message.Notice = s.popNotice()
	case s.ended():
		s.wake.Send() // Every other caller must hear of it too.
		return message, 0, delivery.ErrClosed
	default:
		var full delivery.Limit
		message.Batch, full = s.parts.scheduler.nextBatch(s.session, now)
		if message.Batch != nil {
			state.heartbeats.batchSent()
		} else {
			message.Heartbeat, wait = s.heartbeatIfDue(full, now)
		}
	}
	state.sendingSince = time.Time{}
	if message != (delivery.Message{}) {
		state.heartbeats.lastMessage, state.sendingSince = now, now
	}
	return message, wait, nil
}

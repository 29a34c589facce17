package dispatch

import (
	"cmp"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

const (
	// heartbeatInterval is the longest that a stream stays silent.
	heartbeatInterval = 15 * time.Second
	// heartbeatDelay spares an app that answers at once a heartbeat per batch.
	heartbeatDelay = 10 * time.Millisecond
)

// heartbeatState is what decides when a stream's next heartbeat is due.
type heartbeatState struct {
	lastMessage time.Time
	// reported is the full limit that was last reported since a batch went out.
	reported delivery.Limit
	// checkAt is when to look for a full limit, or zero when nothing has changed.
	checkAt time.Time
}

func (h *heartbeatState) batchSent() { h.reported, h.checkAt = delivery.NoLimit, time.Time{} }

// heartbeatIfDue returns a heartbeat, or how long until one may be due. It is called
// when no batch can go out, with the stream's own limit if one is full.
func (s *Stream) heartbeatIfDue(full delivery.Limit, now time.Time) (*delivery.Heartbeat, time.Duration) {
	h := &s.stream.heartbeats
	untilInterval := heartbeatInterval - now.Sub(h.lastMessage)
	if h.checkAt.IsZero() {
		h.checkAt = now.Add(heartbeatDelay)
	}
	if untilInterval > 0 && now.Before(h.checkAt) {
		return nil, h.checkAt.Sub(now)
	}
	h.checkAt = time.Time{}
	if full == delivery.NoLimit {
		full = s.parts.scheduler.fullLimitOfAnyLane()
	}
	newlyFull := full != h.reported && full != delivery.NoLimit
	h.reported = full
	if newlyFull || untilInterval <= 0 {
		return s.heartbeat(full), 0
	}
	return nil, untilInterval
}

func (s *Stream) heartbeat(full delivery.Limit) *delivery.Heartbeat {
	settings := s.parts.settings
	heartbeat := &delivery.Heartbeat{
		MaxInFlight:      s.window,
		MaxInFlightBytes: s.options.maxInFlightBytes,
		MaxBatch:         s.options.maxBatch,
		MaxMessageBytes:  s.options.maxMessageBytes,
		AckDeadline:      settings.AckDeadline,
		Full:             full,
	}
	if settings.Ordering == ack.OrderPartition {
		heartbeat.MaxOpenBatches = cmp.Or(s.holder.OpenBatches, settings.MaxOpenBatches)
	}
	return heartbeat
}

package dispatch

import (
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
)

type overdue struct {
	*flight
	// since is when the time that it ran out of began.
	since time.Time
	given time.Duration
}

// expire ends the flights that are past their deadline.
func (s *session) expire(now time.Time) {
	for _, late := range s.overdue(now) {
		if late.landed {
			continue // It was recalled behind an earlier one.
		}
		fault := ack.Expired
		switch {
		case s.options.Requests:
		case late.since.Before(s.chargedAt):
			// It may only have been queued in the app behind the one that was charged.
			fault = ack.Overdue
		default:
			s.chargedAt = now
			if s.holder.Records > 1 {
				s.window = max(1, min(s.window, s.holder.Records)/2)
			}
		}
		late.lapse(fault, fmt.Sprintf("no answer within the deadline of %v", late.given.Round(time.Millisecond)), now)
	}
}

// overdue also sets the timer for the other flights. An app may work through a
// stream in order, so there a deadline starts again with each verdict on the
// same or an earlier flight.
func (s *session) overdue(now time.Time) []overdue {
	var late []overdue
	var progress time.Time
	for f := s.oldest; f != nil; f = f.newer {
		since, deadline := f.setAt, f.deadline
		if f.progressAt.After(progress) {
			progress = f.progressAt
		}
		if again := progress.Add(s.d.settings.AckDeadline); !s.options.Requests && progress.After(since) && again.After(deadline) {
			since, deadline = progress, again
		}
		if deadline.After(now) {
			s.d.wakeBy(deadline)
		} else {
			late = append(late, overdue{f, since, deadline.Sub(since)})
		}
	}
	return late
}

func (f *flight) extend(by time.Duration, now time.Time) {
	f.setAt, f.deadline = now, now.Add(by)
	f.session.d.wakeBy(f.deadline)
}

package dispatch

import (
	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Skip is an operator's skip that is under way. Nothing may be appended to its
// lane until it has finished.
type Skip struct {
	// DeadLetters are for the range's records that are in memory, and Unread is the
	// rest of what is not done. Both are in offset order.
	DeadLetters []DeadLetter
	Unread      []record.Range

	lane     *Lane
	reason   string
	withheld []ack.Withheld
}

// BeginSkip keeps the range's records from the app until Finish. It is nil if the lane is closed.
func (l *Lane) BeginSkip(offsets record.Range, reason string) *Skip {
	var s *Skip
	l.update(func() {
		s = &Skip{lane: l, reason: reason, withheld: l.ledger.Withhold(offsets), Unread: l.ledger.Unread(offsets)}
		l.dropEmptyRequests()
	})
	if s == nil {
		return nil
	}
	for _, w := range s.withheld {
		letter := s.DeadLetterFor(w.Record)
		letter.Attempts = w.Attempts
		s.DeadLetters = append(s.DeadLetters, letter)
	}
	return s
}

// dropEmptyRequests cancels the requests whose records have all been taken back.
func (l *Lane) dropEmptyRequests() {
	for _, open := range l.ledger.Deliveries() {
		if open.Open() == 0 {
			l.deliveries[open.Seq].dropRequest()
		}
	}
}

// DeadLetterFor makes the dead letter of a record in Unread.
func (s *Skip) DeadLetterFor(r *record.Record) DeadLetter {
	return DeadLetter{DeadLetter: ack.DeadLetter{Record: r, Reason: s.reason}, Partition: s.lane.partition, ID: s.lane.ids.Of(r)}
}

// IsParked tells whether a record in Unread is parked already, as after a crash or a reset.
func (s *Skip) IsParked(r *record.Record) bool {
	s.lane.mu.Lock()
	defer s.lane.mu.Unlock()
	return s.lane.parked != nil && s.lane.parked.index.Has(r)
}

// Count returns how many offsets were not done in a part of the range from its start.
func (s *Skip) Count(part record.Range) (count int64) {
	for _, letter := range s.DeadLetters {
		if part.Contains(letter.Offset) {
			count++
		}
	}
	for _, unread := range s.Unread {
		count += max(0, min(unread.To, part.To)-unread.From)
	}
	return count
}

// Finish makes the passed part of the range done, and lets the rest be delivered
// again. That holds even in a lane that has been rewound since, as its dead letters are
// written. The arguments are those of ack.Ledger.Pass.
func (s *Skip) Finish(passed record.Range, epoch int32, letters int64) {
	l := s.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ledger.Pass(passed, epoch, letters)
	for _, w := range s.withheld {
		if w.WasParking() && passed.Contains(w.Offset) {
			l.parked.index.SkippedInSource(w.Record)
		}
	}
	l.ledger.Restore(s.withheld)
	l.changed()
}

// AdvancePastDone spares the next fetch a done range that the lane has reached.
func (l *Lane) AdvancePastDone() { l.update(l.ledger.AdvancePastDone) }

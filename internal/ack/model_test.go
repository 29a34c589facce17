package ack_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// The model keeps a flag per record and a word per delivered record, and finds
// everything else by looking at all of them.
type model struct {
	policy ack.Policy
	ledger *ack.Ledger
	holder *ack.Holder
	now    time.Time

	log  []record.Record
	read int
	done map[int64]bool
	// doomed records may be dead-lettered: they were rejected or failed alone.
	doomed map[int64]bool
	// deadLettering ones are on their way there already, whatever else is said of them.
	deadLettering map[int64]bool
	sent          []*sending
}

type sending struct {
	delivery *ack.Delivery
	offsets  []int64
	// state is "open", "taken back" or "answered", by offset.
	state map[int64]string
}

func TestLedgerAgreesWithNaiveModel(t *testing.T) {
	t.Parallel()
	for _, ordering := range []ack.Ordering{ack.OrderPartition, ack.OrderKey, ack.OrderNone} {
		t.Run(string(ordering), func(t *testing.T) {
			t.Parallel()
			// A failure prints the -rapid.seed that repeats it.
			for range 5 {
				rapid.Check(t, func(t *rapid.T) {
					m := newModel(t, ordering)
					t.Repeat(map[string]func(*rapid.T){
						"": m.check, "read": m.readMore, "take": m.take, "take again": m.take, "ack": m.ack, "ack again": m.ack,
						"fail": m.fail, "no verdict": m.missVerdict, "reject": m.reject, "skip": m.skip, "letters": m.writeDeadLetters,
						"wait": m.wait, "restart": m.restart, "compact": m.compact,
					})
					m.finish(t)
				})
			}
		})
	}
}

func newModel(t *rapid.T, ordering ack.Ordering) *model {
	m := &model{policy: policy(ordering), holder: &ack.Holder{}, now: epoch, done: map[int64]bool{}, doomed: map[int64]bool{}, deadLettering: map[int64]bool{}}
	m.policy.MaxOpenBatches = rapid.IntRange(1, 3).Draw(t, "open batches")
	m.policy.MaxDoneRanges = rapid.IntRange(1, 6).Draw(t, "ranges")
	m.policy.MaxOvertaken = rapid.IntRange(0, 4).Draw(t, "overtaken")
	m.policy.Guard.Limit = rapid.IntRange(0, 3).Draw(t, "guard")
	m.policy.DeadLetters = rapid.Bool().Draw(t, "dead letters")
	keys := [][]byte{nil, {}, []byte("a"), []byte("b")}
	offset := int64(0)
	for range 30 {
		offset += rapid.SampledFrom([]int64{1, 1, 1, 4}).Draw(t, "step")
		m.log = append(m.log, record.Record{
			Offset: offset, Key: rapid.SampledFrom(keys).Draw(t, "key"), Value: []byte("v"),
			Timestamp: rapid.Int64Range(1, 50).Draw(t, "timestamp"),
		})
	}
	m.ledger = ack.New(m.policy, record.ProgressAt(0))
	return m
}

func (m *model) readMore(t *rapid.T) { m.readTo(m.read + rapid.IntRange(1, 12).Draw(t, "records")) }

func (m *model) readTo(end int) {
	end = min(end, len(m.log))
	// A release clears the block, so the model sees a record that is read after it.
	block := record.NewBlock(end-m.read, 0, 0)
	copy(block.Records, m.log[m.read:end])
	m.ledger.Append(block.Records, block, 10)
	m.read = end
	if end == len(m.log) {
		m.ledger.Advance(m.end())
	}
}

// end lies past a last transaction marker.
func (m *model) end() int64 { return m.log[len(m.log)-1].Offset + 2 }

func (m *model) isOpen(offset int64) bool {
	return slices.ContainsFunc(m.sent, func(s *sending) bool { return s.state[offset] == "open" })
}

func (m *model) take(t *rapid.T) {
	m.takeUpTo(t, rapid.IntRange(1, 6).Draw(t, "batch"), rapid.IntRange(0, 5).Draw(t, "probe") == 0)
}

func (m *model) takeUpTo(t *rapid.T, limit int, probe bool) *sending {
	d, _ := m.ledger.Take(ack.Room{Holder: m.holder, Records: limit, MayIsolate: m.holder.Records == 0, Probe: probe}, m.now)
	if d == nil {
		return nil
	}
	if d.Len() == 0 || d.Len() > limit {
		t.Fatalf("a batch of %d for a limit of %d", d.Len(), limit)
	}
	s := &sending{delivery: d, state: map[int64]string{}}
	m.sent = append(m.sent, s)
	for i := range d.Len() {
		r, _ := d.Record(i)
		m.checkMayGo(t, r)
		s.offsets, s.state[r.Offset] = append(s.offsets, r.Offset), "open"
	}
	return s
}

func (m *model) checkMayGo(t *rapid.T, r *record.Record) {
	if m.done[r.Offset] || m.isOpen(r.Offset) {
		t.Fatalf("offset %d went out although it is done or out", r.Offset)
	}
	for _, other := range m.log {
		earlier, open := other.Offset < r.Offset, m.isOpen(other.Offset)
		sameKey := r.Key != nil && other.Key != nil && string(r.Key) == string(other.Key)
		switch m.policy.Ordering {
		case ack.OrderPartition:
			if earlier && !m.done[other.Offset] && !open {
				t.Fatalf("offset %d overtook %d", r.Offset, other.Offset)
			}
		case ack.OrderKey:
			if sameKey && (open || earlier && !m.done[other.Offset]) {
				t.Fatalf("offset %d went out while %d holds its key", r.Offset, other.Offset)
			}
		case ack.OrderNone:
		}
	}
}

// pick names a recent delivery or one of its records, open or not.
func (m *model) pick(t *rapid.T) (*sending, ack.Ref, []int64) {
	if len(m.sent) == 0 {
		t.Skip("nothing has been sent")
	}
	s := rapid.SampledFrom(m.sent[max(0, len(m.sent)-5):]).Draw(t, "delivery")
	offset := rapid.SampledFrom(append([]int64{ack.Whole}, s.offsets...)).Draw(t, "offset")
	if offset == ack.Whole {
		return s, ack.Ref{Seq: s.delivery.Seq, Offset: offset}, s.offsets
	}
	return s, ack.Ref{Seq: s.delivery.Seq, Offset: offset}, []int64{offset}
}

// answer marks the offsets that had no verdict, and returns them.
func (s *sending) answer(offsets []int64) (fresh []int64) {
	for _, offset := range offsets {
		if s.state[offset] != "answered" {
			s.state[offset], fresh = "answered", append(fresh, offset)
		}
	}
	return fresh
}

func (m *model) ack(t *rapid.T) {
	s, ref, offsets := m.pick(t)
	m.acknowledge(t, s, ref, offsets)
}

func (m *model) acknowledge(t *rapid.T, s *sending, ref ack.Ref, offsets []int64) {
	fresh := s.answer(offsets)
	for _, offset := range fresh {
		m.done[offset] = true
	}
	if count, result := m.ledger.Ack(ref); count != len(fresh) || count > 0 && result != delivery.Applied {
		t.Fatalf("the ack took %d records with result %d, want %d", count, result, len(fresh))
	}
}

func (m *model) reject(t *rapid.T) {
	if !m.policy.DeadLetters {
		t.Skip("no dead-letter topic")
	}
	s, ref, offsets := m.pick(t)
	for _, offset := range s.answer(offsets) {
		m.doomed[offset], m.deadLettering[offset] = true, true
	}
	m.ledger.Reject(ref, "no")
}

func (m *model) fail(t *rapid.T) {
	s, ref, offsets := m.pick(t)
	outcome := rapid.SampledFrom([]delivery.Outcome{delivery.Failed, delivery.Refused, delivery.Unavailable}).Draw(t, "fault")
	m.takeBack(s, offsets, outcome != delivery.Unavailable)
	s.answer(offsets)
	m.ledger.Fail(ref, ack.Failure{Outcome: outcome, Reason: "no"}, m.now)
}

func (m *model) missVerdict(t *rapid.T) {
	s, _, _ := m.pick(t)
	outcome := rapid.SampledFrom([]delivery.Outcome{delivery.Expired, delivery.Overdue, delivery.Cut, delivery.Returned}).Draw(t, "fault")
	m.takeBack(s, s.offsets, outcome == delivery.Expired)
	m.ledger.TakeBack(s.delivery, ack.Failure{Outcome: outcome, Reason: "late"}, m.now)
}

func (m *model) takeBack(s *sending, offsets []int64, blames bool) {
	var failed []int64
	for _, offset := range offsets {
		if s.state[offset] == "open" {
			s.state[offset] = "taken back"
			if !m.done[offset] && !m.deadLettering[offset] {
				failed = append(failed, offset)
			}
		}
	}
	if len(failed) == 1 && blames {
		m.doomed[failed[0]] = true
	}
	if len(failed) > 0 && m.policy.Ordering == ack.OrderPartition {
		m.takeBackWhere(func(offset int64) bool { return offset > failed[0] })
	}
}

func (m *model) takeBackWhere(chosen func(offset int64) bool) {
	for _, s := range m.sent {
		for offset, state := range s.state {
			if state == "open" && chosen(offset) {
				s.state[offset] = "taken back"
			}
		}
	}
}

func (m *model) skip(t *rapid.T) {
	from := rapid.Int64Range(0, m.end()-3).Draw(t, "from")
	offsets := record.Range{From: from, To: from + rapid.Int64Range(1, 3).Draw(t, "length")}
	m.takeBackWhere(offsets.Contains)
	// A skip that fails passes only the start of its range.
	passed := record.Range{From: from, To: rapid.Int64Range(from, offsets.To).Draw(t, "passed")}
	for offset := passed.From; offset < passed.To; offset++ {
		m.done[offset] = true
	}
	withheld := m.ledger.Withhold(offsets)
	m.ledger.Pass(passed, record.NoEpoch, 0)
	m.ledger.Restore(withheld)
	for m.read < len(m.log) && m.log[m.read].Offset < m.ledger.Next() {
		m.read++
	}
}

func (m *model) writeDeadLetters(t *rapid.T) {
	for _, letter := range m.ledger.TakeDeadLetters() {
		if !m.doomed[letter.Offset] {
			t.Fatalf("offset %d is dead-lettered for no fault of its own", letter.Offset)
		}
		m.done[letter.Offset] = true
		m.ledger.DeadLetterWritten(letter.Offset)
	}
}

func (m *model) wait(*rapid.T) {
	m.now = m.now.Add(time.Minute)
	m.ledger.Wake(m.now)
}

func (m *model) compact(*rapid.T) { m.ledger.Compact() }

// restart hands the progress to a new owner, which reads the log from its offset.
func (m *model) restart(t *rapid.T) {
	if rapid.IntRange(0, 2).Draw(t, "restart") > 0 {
		t.Skip("restarts are rare")
	}
	m.ledger.Abandon()
	if *m.holder != (ack.Holder{}) {
		t.Fatalf("an abandoned ledger leaves %+v with its holder", *m.holder)
	}
	progress := m.ledger.Progress(m.now)
	m.ledger, m.sent, m.deadLettering = ack.New(m.policy, progress), nil, map[int64]bool{}
	for m.read = 0; m.read < len(m.log) && m.log[m.read].Offset < progress.Offset; {
		m.read++
	}
}

func (m *model) check(t *rapid.T) {
	progress := m.ledger.Progress(m.now)
	open, pending, earliest := 0, 0, int64(0)
	for i, r := range m.log {
		if progress.Covers(r.Offset) != m.done[r.Offset] {
			t.Fatalf("offset %d: done is %v, but the progress is %+v", r.Offset, m.done[r.Offset], progress)
		}
		if m.isOpen(r.Offset) {
			open++
		}
		if i < m.read && !m.done[r.Offset] {
			pending++
			if pending == 1 && progress.Offset != r.Offset {
				t.Fatalf("the commit is %d, want the lowest open offset %d", progress.Offset, r.Offset)
			}
			if earliest == 0 || r.Timestamp < earliest {
				earliest = r.Timestamp
			}
		}
	}
	if m.holder.Records != open || m.ledger.Pending() != pending || pending > 0 && progress.ResumeTime != earliest {
		t.Fatalf("%d out, %d pending, resume time %d; want %d, %d, %d",
			m.holder.Records, m.ledger.Pending(), progress.ResumeTime, open, pending, earliest)
	}
	last := progress.Offset
	for _, r := range progress.Done {
		if r.From <= last || r.To <= r.From {
			t.Fatalf("the ranges of %+v are not ascending and apart", progress)
		}
		last = r.To
	}
}

// finish shows that no history leaves the ledger stuck: a good app reaches the end.
func (m *model) finish(t *rapid.T) {
	m.readTo(len(m.log))
	for range 2 * len(m.log) {
		m.wait(t)
		m.writeDeadLetters(t)
		m.takeUpTo(t, 4, false)
		for _, s := range m.sent {
			if s.delivery.Open() > 0 {
				m.acknowledge(t, s, ack.Ref{Seq: s.delivery.Seq, Offset: ack.Whole}, s.offsets)
			}
		}
		m.check(t)
	}
	if p := m.ledger.Progress(m.now); p.Offset != m.end() || m.ledger.Cost() != 0 || len(m.ledger.Deliveries()) != 0 {
		t.Fatalf("ends at %+v with %d bytes, want offset %d and none", p, m.ledger.Cost(), m.end())
	}
}

package fetch

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	tick       = 200 * time.Millisecond
	testMemory = 32 << 20
	recordSize = 1000
)

// model plays one broker, whose partitions all have a backlog, to a tuner.
type model struct {
	*tuner
	now        time.Time
	roundTrip  time.Duration
	partitions []partitionStats
	// owed is time that has passed towards the next response.
	owed time.Duration
	turn int
	// sent is the size of the fetch under way.
	sent       int64
	sinceCheck time.Duration
	// appStopped leaves records in their queues.
	appStopped bool
	// needs is the wait below which partition 0 gets empty answers.
	needs time.Duration
	// unfair has partition 0 lose to the others, in answers that come at once.
	unfair bool
}

func newModel(partitions int, roundTrip time.Duration, user userLimits) *model {
	m := &model{now: time.Unix(0, 0), roundTrip: roundTrip, partitions: make([]partitionStats, partitions)}
	m.tuner = newTuner(NewBudget(testMemory), user, func(int64, int64) int64 { return m.queued() }, m.now)
	for i := range m.partitions {
		m.partitions[i] = partitionStats{Number: int32(i), State: "active", End: 1 << 40}
	}
	return m
}

func (m *model) run(span time.Duration) {
	for range span / tick {
		m.now = m.now.Add(tick)
		recent := interval{end: m.now, length: tick, wait: max(m.wait, m.formerWait), partitions: map[record.Partition]partitionStats{}}
		var broker brokerInterval
		for m.owed += tick; m.owed >= m.roundTrip; m.owed -= m.roundTrip {
			broker.fetches++
			broker.quickest = m.roundTrip
			if m.wait < m.needs || m.wait <= m.roundTrip {
				broker.held++
			}
			// librdkafka sends the next fetch before the queues can show this response.
			sent := m.fetchSize.size()
			records := m.answer(max(m.sent, smallestFetch))
			m.sent = sent
			if m.sinceCheck += m.roundTrip; m.sinceCheck >= queueCheck && m.fetchGrowth.growing() {
				m.sinceCheck = 0
				m.resize(m.now)
			}
			broker.full = records > 0
			recent.traffic = traffic{recent.WireBytes + records*recordSize, recent.Records + records, recent.RecordBytes + records*recordSize}
		}
		recent.brokers = map[int32]brokerInterval{0: broker}
		for _, p := range m.partitions {
			recent.partitions[record.Partition{Topic: "t", Number: p.Number}] = p
		}
		m.adjust(recent)
		m.lastAt = m.now
	}
}

// answer fills a response from the next partition that can have records.
func (m *model) answer(size int64) (records int64) {
	m.turn++
	for i := range m.partitions {
		p := &m.partitions[(m.turn+i)%len(m.partitions)]
		if p.QueuedRecords > 0 || p.Number == 0 && (m.wait < m.needs || m.unfair) || p.Next >= p.End {
			continue
		}
		records = size / recordSize
		p.Next += records
		if m.appStopped {
			p.QueuedRecords, p.QueuedBytes = records, records*recordSize
		}
		break
	}
	return records
}

func (m *model) queued() (memory int64) {
	for _, p := range m.partitions {
		memory += p.QueuedBytes + p.QueuedRecords*nativeOverhead
	}
	return memory
}

func (m *model) fetchMemory() int64 {
	return m.fetchSize.size() / recordSize * (recordSize + nativeOverhead)
}

func (m *model) says(parts ...string) bool {
	text := strings.Join(m.limitations(), "\n")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

func TestFetchesGrowWithTheRoundTripAndStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 3, 12} {
		var shorter int64
		for _, roundTrip := range []time.Duration{time.Millisecond, 6 * time.Millisecond, 20 * time.Millisecond, 50 * time.Millisecond, 600 * time.Millisecond} {
			m := newModel(partitions, roundTrip, userLimits{})
			m.run(10 * time.Second)
			size := m.fetchMemory()
			if size < shorter || roundTrip >= 50*time.Millisecond && size < testMemory/3 || roundTrip == time.Millisecond && size > m.fetchGrowth.budget.Fetch {
				t.Errorf("%d partitions, %v: a fetch takes %d bytes, and %d with a shorter round trip", partitions, roundTrip, size, shorter)
			}
			shorter = size

			m.appStopped = true
			m.run(20 * time.Second)
			if queued := m.queued(); queued > testMemory || len(m.limitations()) > 0 {
				t.Errorf("%d partitions, %v: once the app has stopped %d bytes are queued, and the status says %q", partitions, roundTrip, queued, m.limitations())
			}
		}
	}
}

func TestOneStuckPartitionLeavesTheOthersLargeFetches(t *testing.T) {
	t.Parallel()
	m := newModel(12, 50*time.Millisecond, userLimits{})
	m.run(5 * time.Second)
	full := m.fetchMemory()
	m.partitions[0].QueuedRecords = full / (recordSize + nativeOverhead)
	m.partitions[0].QueuedBytes = m.partitions[0].QueuedRecords * recordSize
	m.run(10 * time.Second)
	if size := m.fetchMemory(); size < full/3 || m.queued()+2*size > testMemory {
		t.Errorf("beside a queue of %d bytes a fetch takes %d", m.queued(), size)
	}
}

func TestQueueHoldsAResponseUntilItsLastRecordIsRead(t *testing.T) {
	t.Parallel()
	var use queueUse
	use.note(Batch{Records: make([]record.Record, 9), Cost: 9000}, 0)
	if held := use.held(1, 10, 1<<20); held != 10_000 || use.knownEmpty() {
		t.Errorf("with one of ten records left the queue holds %d bytes", held)
	}
	use.note(Batch{Emptied: true}, 0)
	if !use.knownEmpty() {
		t.Error("a queue that was emptied would be measured")
	}
	use.wakeUps.Add(1)
	if held := use.held(2, 10, 1<<20); held != 2000 || use.knownEmpty() {
		t.Errorf("with two new records the queue holds %d bytes", held)
	}
}

func TestStatusNamesWhatLimitsTheRate(t *testing.T) {
	t.Parallel()
	for want, user := range map[string]userLimits{
		"--memory limits":                     {},
		"-X fetch.max.bytes limits":           {fetchBytes: 2 << 20},
		"-X receive.message.max.bytes limits": {receiveBytes: 4 << 20},
		"-X max.partition.fetch.bytes limits": {partitionBytes: 1 << 20},
	} {
		m := newModel(1, 200*time.Millisecond, user)
		m.run(5 * time.Second)
		if !m.says(want) {
			t.Errorf("the status says %q, want %q", m.limitations(), want)
		}
		m.partitions[0].End = m.partitions[0].Next
		m.run(10 * time.Second)
		if len(m.limitations()) > 0 || m.fetchSize.extra > 0 {
			t.Errorf("without a backlog fetches have %d bytes more, and the status says %q", m.fetchSize.extra, m.limitations())
		}
	}
	near := newModel(1, time.Millisecond, userLimits{})
	near.run(5 * time.Second)
	if len(near.limitations()) > 0 {
		t.Errorf("beside the broker the status says %q", near.limitations())
	}
}

func TestFetchesDoNotGrowOnANarrowLink(t *testing.T) {
	t.Parallel()
	m := newModel(1, 2*slowResponse, userLimits{})
	m.run(time.Minute)
	if m.fetchSize.extra > 0 {
		t.Errorf("a response takes %v, yet fetches have grown by %d bytes", m.roundTrip, m.fetchSize.extra)
	}
}

func TestSilenceEndsTheGrowth(t *testing.T) {
	t.Parallel()
	m := newModel(1, 200*time.Millisecond, userLimits{})
	m.run(5 * time.Second)
	if m.observeIdle(m.now.Add(idleAfter / 4)); !m.fetchGrowth.growing() {
		t.Fatal("a short silence ends the growth")
	}
	if m.observeIdle(m.now.Add(idleAfter)); m.fetchGrowth.growing() || m.fetchMemory() > m.fetchGrowth.budget.Fetch {
		t.Errorf("after a long one a fetch takes %d bytes, and growing is %v", m.fetchMemory(), m.fetchGrowth.growing())
	}
}

func TestUnreadableStatisticsEndTheGrowthAndAreReported(t *testing.T) {
	t.Parallel()
	m := newModel(1, 200*time.Millisecond, userLimits{})
	m.run(5 * time.Second)
	m.observe(readerStats{}, errors.New("fetchq_cnt is missing"), m.now)
	if m.fetchMemory() > m.fetchGrowth.budget.Fetch || !m.says("fetchq_cnt is missing") {
		t.Errorf("a fetch takes %d bytes, and the status says %q", m.fetchMemory(), m.limitations())
	}
}

func TestWaitGrowsForAPartitionThatGetsEmptyAnswers(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 12} {
		for _, needs := range []time.Duration{50 * time.Millisecond, 3 * time.Second} {
			m := newModel(partitions, time.Millisecond, userLimits{})
			m.needs = needs
			m.run(5 * time.Second)
			served := 0
			for range time.Minute / tick {
				before := m.partitions[0].Next
				m.run(tick)
				if m.partitions[0].Next > before {
					served++
				}
			}
			if served < int(time.Minute/tick)*9/10 {
				t.Errorf("%d partitions, %v needed: served in only %d intervals", partitions, needs, served)
			}
			m.partitions[0].End = m.partitions[0].Next
			m.run(tick)
			if m.starvation.wait > 0 {
				t.Errorf("%d partitions, %v needed: it has caught up, and the wait stays at %v", partitions, needs, m.starvation.wait)
			}
		}
	}
}

func TestWaitStaysShortWhilePartitionsOnlyShareFetches(t *testing.T) {
	t.Parallel()
	m := newModel(12, 100*time.Millisecond, userLimits{})
	for range 100 {
		m.run(tick)
		if m.starvation.wait > 0 {
			t.Fatalf("the wait has grown to %v", m.starvation.wait)
		}
	}
}

// Once the others have caught up, a long wait would leave the partition one response in each.
func TestWaitStaysShortForAPartitionThatLosesToOthers(t *testing.T) {
	t.Parallel()
	m := newModel(12, 5*time.Millisecond, userLimits{})
	m.unfair = true
	m.run(time.Minute)
	if m.wait > 4*m.roundTrip {
		t.Errorf("the wait has grown to %v", m.wait)
	}
}

func TestQueueOutlastsAFetchOnlyWhileFewPartitionsAreBusy(t *testing.T) {
	t.Parallel()
	m := newModel(12, time.Millisecond, userLimits{})
	for _, busy := range []int{1, 12, 3, 4, 1, 0} {
		for i := range m.partitions {
			if p := &m.partitions[i]; i < busy {
				p.End = 1 << 40
			} else {
				p.End = p.Next
			}
		}
		m.run(time.Second)
		queue := m.properties()["queued.min.messages"] * (recordSize + nativeOverhead)
		if long := queue > m.fetchMemory(); long != (busy == 1 || busy == 3) || !long && queue > m.budget.Queue {
			t.Errorf("with %d busy partitions a queue takes %d bytes, and a fetch %d", busy, queue, m.fetchMemory())
		}
	}
}

func TestWaitShortensAtOnceWhenTheAppWaitsForABacklog(t *testing.T) {
	t.Parallel()
	for want, user := range map[time.Duration]userLimits{shortestWait: {}, usualWait: {fixedWait: true, wait: usualWait}} {
		// One response in each interval is too little to shorten the wait by the rate.
		m := newModel(1, tick, user)
		m.observeEmptyQueue()
		atOnce := m.wait
		m.run(tick)
		if atOnce != want || m.wait != want {
			t.Errorf("the wait is %v and then %v, want %v", atOnce, m.wait, want)
		}
		if m.run(tick); m.wait == shortestWait {
			t.Error("the wait does not go back to what the rate calls for")
		}
	}
}

func TestWaitStaysShortAfterAChangeOfLeader(t *testing.T) {
	t.Parallel()
	m := newModel(2, time.Millisecond, userLimits{})
	m.run(time.Second)
	m.partitions[0].LeaderEpoch++
	m.needs = time.Hour
	m.run(ErrorBackoff)
	if m.starvation.wait > 0 {
		t.Errorf("the wait has grown to %v", m.starvation.wait)
	}
}

func TestStatusNamesAPartitionThatOnlyGetsEmptyAnswers(t *testing.T) {
	t.Parallel()
	for cure, user := range map[string]userLimits{"up to 10s": {}, "-X fetch.wait.max.ms": {fixedWait: true, wait: usualWait}} {
		m := newModel(2, time.Millisecond, user)
		m.needs = time.Hour
		m.run(2 * emptyFor)
		if !m.says("t/0", cure) || m.wait > longestWait || user.fixedWait && m.wait != user.wait {
			t.Errorf("the wait is %v, and the status says %q", m.wait, m.limitations())
		}
	}
}

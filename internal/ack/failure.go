package ack

import (
	"math"
	"time"
)

// Fault is the way in which a delivery failed.
type Fault int

// The faults.
const (
	// Failed is a nack or a failed request. Several records are split, not charged.
	Failed Fault = iota
	// Refused is Failed for a record that will never work.
	Refused
	// Expired is the missed deadline of a stream's oldest delivery, or of a request.
	Expired
	// Overdue is a missed deadline that another delivery may be to blame for.
	Overdue
	// Unavailable is the app turning the records away.
	Unavailable
	// Died is a stream or connection cut with work open.
	Died
	// Returned is nobody's fault.
	Returned
)

// Failure is one failed delivery.
type Failure struct {
	Fault  Fault
	Reason string
	// Delay replaces the back-off when it is set.
	Delay *time.Duration
	// Request says that the delivery was a request, which succeeds or fails whole.
	Request bool
	// Alone says that nothing else was open in the subscription while this was.
	Alone bool
	// Successes counts the endpoint's successes so far. It goes with Unavailable.
	Successes uint64
}

const (
	// suspectDeaths is how many deaths of the app make a record a suspect.
	suspectDeaths = 2
	// maxStrikes is how often a record may be turned away again while others
	// succeed before it, and not the app, is taken to be at fault.
	maxStrikes = 2
)

// trouble is the history of an entry that has failed.
type trouble struct {
	attempts int32
	// failures counts attempts too, and the failures that were let off.
	failures int
	deaths   int32
	strikes  int
	// turnedAwayAt is one more than the Successes at the last Unavailable.
	turnedAwayAt uint64
	maxBatch     int
	reason       string
	retryAt      time.Time
	letter       letterState
}

func (e *entry) troubled() *trouble {
	if e.trouble == nil {
		e.trouble = &trouble{}
	}
	return e.trouble
}

func (e *entry) attempts() int32 {
	if e.trouble == nil {
		return 0
	}
	return e.trouble.attempts
}

func (e *entry) batchLimit() int {
	if e.trouble == nil || e.trouble.maxBatch == 0 {
		return math.MaxInt
	}
	return e.trouble.maxBatch
}

func (t *trouble) witnessDeath() { t.deaths = min(t.deaths+1, suspectDeaths) }

func (l *Ledger) inheritTrouble(e *entry) {
	if e.Offset == l.start.Offset && l.start.Attempts > 0 {
		t := e.troubled()
		t.attempts, t.failures = l.start.Attempts, int(l.start.Attempts)
		t.reason = "it failed before a restart or rebalance"
	}
	if l.start.Suspects.Contains(e.Offset) {
		e.troubled().deaths = min(l.start.Deaths, suspectDeaths)
	}
}

// isolated tells whether a record must go out alone. Without a dead-letter
// topic a wrong charge costs nothing, so nothing is isolated.
func (l *Ledger) isolated(e *entry) bool {
	t := e.trouble
	return t != nil && l.policy.DeadLetters && (t.deaths >= suspectDeaths || t.strikes >= maxStrikes)
}

// judge decides what becomes of the records that failed together. A record is
// dead-lettered only when the failure is its own.
func (l *Ledger) judge(failed []*entry, f Failure, now time.Time) {
	count := int64(len(failed))
	switch f.Fault {
	case Failed, Refused:
		l.policy.Counts.Failed += count
		l.chargeOrSplit(failed, f, now)
	case Expired:
		l.policy.Counts.Expired += count
		l.chargeOrSplit(failed, f, now)
		if head := failed[0].trouble; count > 1 && !f.Request {
			// The app was probably at this one. Its next attempt, alone, will tell.
			head.maxBatch = 1
			l.spend(head)
		}
	case Overdue:
		l.policy.Counts.Expired += count
		l.retryAll(failed, time.Time{})
	case Unavailable:
		l.policy.Counts.Returned += count
		l.judgeUnavailable(failed, f, now)
	case Died:
		l.policy.Counts.Returned += count
		l.judgeDeath(failed, f, now)
	case Returned:
		l.policy.Counts.Returned += count
		l.retryAll(failed, time.Time{})
	}
}

func (l *Ledger) chargeOrSplit(failed []*entry, f Failure, now time.Time) {
	if len(failed) == 1 {
		l.charge(failed[0], f, now)
		return
	}
	for _, e := range failed {
		t := e.troubled()
		t.maxBatch, t.reason = (len(failed)+1)/2, f.Reason
	}
	l.retryAll(failed, now.Add(l.delay(f, 1)))
}

func (l *Ledger) judgeUnavailable(failed []*entry, f Failure, now time.Time) {
	t := failed[0].troubled()
	othersSucceed := t.turnedAwayAt != 0 && t.turnedAwayAt != f.Successes+1
	t.turnedAwayAt = f.Successes + 1
	switch {
	case !othersSucceed:
	case t.strikes < maxStrikes && len(failed) == 1:
		t.strikes++
	case len(failed) > 1 || f.Alone || !l.policy.DeadLetters:
		// Beside others it may only have met a busy app, so it must be alone.
		l.chargeOrSplit(failed, f, now)
		return
	}
	l.retryAll(failed, time.Time{})
}

func (l *Ledger) judgeDeath(failed []*entry, f Failure, now time.Time) {
	t := failed[0].troubled()
	guilty := len(failed) == 1 && f.Alone && (f.Request || t.deaths >= suspectDeaths)
	for _, e := range failed {
		e.troubled().witnessDeath()
	}
	switch {
	case guilty:
		l.charge(failed[0], f, now)
	case f.Request:
		// A server that cuts the connection may well be alive: do not hammer it.
		t.failures++
		t.reason = f.Reason
		l.retryAll(failed, now.Add(l.delay(f, t.failures)))
	default:
		l.retryAll(failed, time.Time{})
	}
}

// charge spends an attempt of a record that failed by itself.
func (l *Ledger) charge(e *entry, f Failure, now time.Time) {
	t := e.troubled()
	t.reason = f.Reason
	l.spend(t)
	l.version++
	spent := int(t.attempts)
	if l.policy.Guard.Tripped() {
		spent = t.failures
	}
	exhausted := f.Fault == Refused || spent >= l.policy.MaxAttempts
	if l.policy.DeadLetters && exhausted && l.policy.Guard.allow(now) {
		l.condemn(e)
		return
	}
	l.retry(e, now.Add(l.delay(f, t.failures)))
}

func (l *Ledger) spend(t *trouble) {
	t.failures++
	if !l.policy.Guard.Tripped() && t.attempts < math.MaxInt32-1 {
		t.attempts++
	}
}

func (l *Ledger) delay(f Failure, failures int) time.Duration {
	if f.Delay != nil {
		return *f.Delay
	}
	return l.policy.Backoff(failures)
}

// Forgive resets every record's attempts and ends its back-off.
func (l *Ledger) Forgive() {
	for e := l.head; e != nil; e = e.next {
		if t := e.trouble; t != nil && e.state != dying {
			t.attempts, t.failures = 0, 0
			if e.state == delayed {
				l.retry(e, time.Time{})
			}
		}
	}
	l.version++
}

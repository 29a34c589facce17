package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	never = Time(math.MaxInt64)
	// tick is the step of the broker's clock, which rounds down.
	tick = time.Millisecond
	// shown is how many violations of one rule get a timeline.
	shown = 2
)

// Rule names a promise.
type Rule string

// The rules.
const (
	Accounted  Rule = "every record is acknowledged, dead-lettered or reported lost"
	SafeCommit Rule = "no commit passes an open record"
	Forward    Rule = "no commit goes back without a recovery"
	Ordered    Rule = "order holds"
	Genuine    Rule = "only committed records are delivered, each at its own offset"
	Explained  Rule = "every repeat has a cause"
	Fenced     Rule = "an ack id ends with its assignment or position"
	Deserved   Rule = "only records that the app failed or an operator skipped are dead-lettered"
	Reported   Rule = "a truncation below the commit is reported"
	Obeyed     Rule = "a skip, pause, redrive or discard does what it says"
	Truthful   Rule = "every recovery answers a fault"
	Alive      Rule = "a sidecar ends only when asked to, and ends and drains cleanly"
	CaughtUp   Rule = "lag reaches 0"
)

// Violation is one broken rule, with the first cases of it.
type Violation struct {
	Rule      Rule
	Count     int
	Timelines []string
}

func (v Violation) String() string {
	return fmt.Sprintf("broken %d times: %s\n%s", v.Count, v.Rule, strings.Join(v.Timelines, ""))
}

// Check returns the rules that the history breaks.
func Check(h *History) ([]Violation, Tally) {
	c := newChecker(h)
	c.noteDeliveries()
	c.noteDeadLetters()
	c.noteLosses()
	c.noteTruncations()
	for _, log := range c.logs {
		c.checkAccounted(log)
		replays := c.checkCommits(log)
		c.checkOrder(pass{records: c.byLog[log]})
		for _, replay := range replays {
			c.checkOrder(replay)
		}
		c.checkRepeats(log)
	}
	c.checkCommands()
	c.checkRedriven()
	c.checkFencing()
	c.checkExits()
	c.checkDrains()
	c.checkLag()
	return c.violations, c.tally()
}

type checker struct {
	*History
	// logs leaves out the removed parts.
	logs       []Log
	byLog      map[Log][]*record
	byNumber   map[int64]*record
	commits    map[Log][]Commit
	troubles   map[holder][]*Delivery
	violations []Violation
	// stalls are freezes of an app that nobody injected.
	stalls []Fault
	// redriven holds the visits by redrives, which a record's own visits leave out.
	redriven map[*record][]visit
	letters  map[*record][]DeadLetter

	staleVerdicts int
}

// record is what became of a Record.
type record struct {
	Record
	log Log
	// visits are in the order of their arrival.
	visits             []visit
	lettered, reported Time
}

// visit is one record's part in a delivery.
type visit struct {
	*Delivery
	index int
	// acked is when the first ack was sent that may have counted, and accepted is
	// when the sidecar first said that one had.
	acked, accepted Time
	// prompt says that an ack was over with, whatever its answer, well in time.
	prompt, stored   bool
	nacked, rejected bool
}

func newChecker(h *History) *checker {
	c := &checker{
		History: h, byLog: map[Log][]*record{}, byNumber: map[int64]*record{}, commits: map[Log][]Commit{},
		troubles: map[holder][]*Delivery{}, redriven: map[*record][]visit{}, letters: map[*record][]DeadLetter{},
	}
	for log, records := range h.Records {
		if !log.Removed {
			c.logs = append(c.logs, log)
		}
		states := make([]*record, len(records))
		for i, r := range records {
			states[i] = &record{Record: r, log: log, lettered: never, reported: never}
			c.byNumber[r.Number] = states[i]
		}
		c.byLog[log] = states
	}
	slices.SortFunc(c.logs, func(a, b Log) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index), a.Generation-b.Generation)
	})
	for _, commit := range h.Commits {
		c.commits[commit.Log] = append(c.commits[commit.Log], commit)
	}
	return c
}

// fail writes the timeline only if it is among the first, since that is slow.
func (c *checker) fail(rule Rule, tell func() string) {
	i := slices.IndexFunc(c.violations, func(v Violation) bool { return v.Rule == rule })
	if i < 0 {
		i, c.violations = len(c.violations), append(c.violations, Violation{Rule: rule})
	}
	v := &c.violations[i]
	v.Count++
	if v.Count <= shown {
		v.Timelines = append(v.Timelines, tell())
	}
}

func (c *checker) noteDeliveries() {
	byArrival := func(a, b *Delivery) int { return cmp.Compare(a.At, b.At) }
	for _, d := range slices.SortedStableFunc(slices.Values(c.Deliveries), byArrival) {
		if i := slices.IndexFunc(d.Verdicts, func(v *Verdict) bool { return v.Stalled }); i >= 0 {
			c.stalls = append(c.stalls, Fault{From: d.At, To: d.Verdicts[i].At, Kind: FreezeApp, Pod: d.Pod})
		}
		for i, v := range c.visitsOf(d) {
			r := c.byNumber[d.Numbers[i]]
			switch {
			case r == nil || r.Number < 0 || r.log.Partition != d.Partition || r.Offset != d.Offsets[i]:
				c.fail(Genuine, func() string {
					return c.timeline(d.Partition, d.At, d.At, nil, "pod %d got record %d as offset %d of %v, where no such record is committed",
						d.Pod, d.Numbers[i], d.Offsets[i], d.Partition)
				})
			case d.Redriven:
				c.redriven[r] = append(c.redriven[r], v)
			default:
				r.visits = append(r.visits, v)
			}
		}
	}
}

func (c *checker) visitsOf(d *Delivery) []visit {
	visits := make([]visit, len(d.Numbers))
	for i := range visits {
		visits[i] = visit{Delivery: d, index: i, acked: never, accepted: never}
	}
	for _, verdict := range d.Verdicts {
		for _, i := range verdict.Indexes {
			switch verdict.Verb {
			case Ack:
				visits[i].noteAck(verdict, c.Settings.Prompt)
			case Nack, Release:
				visits[i].nacked = true
			case Reject:
				visits[i].rejected = true
			}
		}
	}
	return visits
}

func (v *visit) noteAck(ack *Verdict, prompt time.Duration) {
	over, refused := never, false
	if ack.Reply != nil {
		over, refused = ack.Reply.At, slices.Contains(ack.Reply.Refused, v.index)
	} else if ack.Status {
		over = ack.At
	}
	v.prompt = v.prompt || over-v.At < prompt
	// With waitForCommit a refusal may only mean that the commit's answer was lost.
	if !refused || ack.WaitForCommit {
		v.acked = min(v.acked, ack.At)
	}
	if ack.Reply != nil && !refused {
		v.accepted = min(v.accepted, over)
		v.stored = v.stored || ack.WaitForCommit
	}
}

// doneAt is the earliest time at which the record can have been done, counting
// only deliveries from the given time on.
func (r *record) doneAt(since Time) Time {
	done := min(r.reported, r.lettered)
	for _, v := range r.visits {
		if v.At >= since {
			done = min(done, v.acked)
		}
	}
	return done
}

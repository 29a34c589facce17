package dlq

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

const (
	// saveTimeout bounds the storing of marks, which an interruption does not end.
	saveTimeout = 10 * time.Second
	// copyInterval spaces out the copies for the first release, each of which has all of a partition's marks.
	copyInterval = time.Second
)

// Progress is how far a redrive or a discard has come. It is a stored format.
type Progress struct {
	// Chosen counts the dead letters that fit the choice, and the next four what became of them.
	Chosen       int64 `json:"chosen"`
	Acked        int64 `json:"acked,omitempty"`
	DeadLettered int64 `json:"deadLettered,omitempty"`
	Discarded    int64 `json:"discarded,omitempty"`
	// Filtered were excluded by the subscription's filter, and stay pending.
	Filtered int64 `json:"filtered,omitempty"`
	// Ignored counts the records that are not the group's dead letters.
	Ignored int64 `json:"ignored,omitempty"`
	// Total counts the offsets to look at, and Remaining those that are not dealt with yet.
	Total     int64 `json:"total"`
	Remaining int64 `json:"remaining"`
	// Obstacle is why a record does not get through now. It may quote the app.
	Obstacle string `json:"obstacle,omitempty"`
	// Next is where another pod goes on with a redrive that also chooses among redriven
	// letters. Any other goes on by the marks.
	Next cursor `json:"next,omitzero"`
}

// cursor is a place in a pass, which takes the partitions in order. It is a stored format.
type cursor struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// Filtered is the pass's count up to there.
	Filtered int64 `json:"filtered,omitempty"`
}

func (c cursor) isBefore(other cursor) bool {
	return c.Partition < other.Partition || c.Partition == other.Partition && c.Offset < other.Offset
}

// repair is one pass over the pending dead letters. It holds the group's lock, unless it is a dry run.
type repair struct {
	Queue
	arguments
	// writer names this pass in the keys of its marks. A dry run has none, and saves nothing.
	writer string
	act    action
	report func(Progress) error

	matcher  *choose.Matcher
	progress Progress
	copiedAt time.Time
	// checkedAt is when checkLog last began.
	checkedAt time.Time
}

func (r *repair) run(ctx context.Context) (err error) {
	if r.matcher, err = r.newMatcher(r.Choice); err != nil {
		return err
	}
	topic := r.OpenTopic()
	defer topic.Close()
	partitions, err := r.load(ctx, topic)
	if err != nil {
		return err
	}
	for _, m := range partitions {
		if r.FromStart && r.Choice.IsEmpty() {
			m.forgetRedrives()
		}
		// Stored at once, so that an interrupted run goes on from here in every partition.
		if err := r.saveAndCopy(ctx, m); err != nil {
			return err
		}
		r.progress.Total += r.left(m).countMissing(r.extentOf(m).Range)
	}
	if i := slices.IndexFunc(partitions, func(m *marks) bool { return m.lostDiscards > 0 }); i >= 0 && r.writer != "" {
		return refusal.Errorf(refusal.Aborted, "%v was truncated or recreated, so %d discarded letter(s) may be pending again; "+
			"nothing else was done, so see what is pending, and give the command again", partitions[i].extent.Partition, partitions[i].lostDiscards)
	}
	r.progress.Remaining = r.progress.Total
	err = r.report(r.progress)
	for i := 0; err == nil && i < len(partitions); i++ {
		err = r.repairPartition(ctx, topic, partitions[i])
	}
	if err == nil || errors.Is(err, errEnough) {
		r.progress.Remaining = 0
	}
	return finish(err, r.matcher)
}

// left is the offsets that this pass leaves alone.
func (r *repair) left(m *marks) offsetSet {
	if r.FromStart {
		return m.discarded
	}
	return m.done
}

// extentOf starts at the cursor. It stops where the partition ended when the command was
// given, so a record that fails again waits for the next one.
func (r *repair) extentOf(m *marks) deadletter.Extent {
	extent := m.extent
	if n := int(extent.Partition.Number); n < len(r.Ends) {
		extent.To = min(extent.To, r.Ends[n])
	} else {
		extent.To = extent.From
	}
	switch next := r.progress.Next; {
	case extent.Partition.Number < next.Partition:
		extent.To = extent.From
	case extent.Partition.Number == next.Partition:
		extent.From = max(extent.From, min(next.Offset, extent.To))
	}
	return extent
}

func (r *repair) repairPartition(ctx context.Context, topic Topic, m *marks) error {
	if r.left(m).countMissing(r.extentOf(m).Range) == 0 {
		return nil
	}
	if err := r.checkLog(ctx, topic, m); err != nil {
		return err
	}
	// One client cannot read a partition in two places.
	checker := r.OpenTopic()
	defer checker.Close()
	err := readMissing(ctx, topic, r.extentOf(m), r.left(m), func(covered record.Range, records []record.Record) error {
		// librdkafka goes on in a recreated topic without an error, but no sooner than this.
		if time.Since(r.checkedAt) >= fetch.ErrorBackoff {
			if err := r.checkLog(ctx, checker, m); err != nil {
				return err
			}
		}
		chosen := r.sort(ctx, m, covered, records)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.act(ctx, r, m, chosen); err != nil {
			return err
		}
		// The next pod must also meet a letter that could not be tested, or nobody would report it.
		if r.FromStart && !r.Choice.IsEmpty() && r.matcher.Untested() == nil {
			r.progress.Next = cursor{m.extent.Partition.Number, covered.To, r.progress.Filtered}
		}
		if err := r.saveAndReport(ctx, m); err != nil {
			return err
		}
		return enough(r.matcher)
	})
	if unsaved := r.saveAndCopy(ctx, m); unsaved != nil {
		return unsaved
	}
	return err
}

// checkLog fails if the partition's log is no longer the one that the marks are about. They
// would otherwise be stored with a record of the new log, and so count for that one.
func (r *repair) checkLog(ctx context.Context, topic Topic, m *marks) error {
	r.checkedAt = time.Now()
	if m.last.Offset < 0 {
		return nil
	}
	found, err := lookupIn(ctx, topic, m.extent)(m.last.Offset)
	if err == nil && (found == nil || lastRecordOf(found) != m.last) {
		return refusal.Errorf(refusal.Aborted, "%v was truncated or recreated meanwhile; see what is pending, and give the command again", m.extent.Partition)
	}
	return err
}

// sort returns a batch's chosen letters, and marks the offsets that hold no letter of the group.
func (r *repair) sort(ctx context.Context, m *marks, covered record.Range, records []record.Record) (chosen []Letter) {
	m.noteRead(&records[len(records)-1])
	next := covered.From
	for _, stored := range records {
		m.markDone(record.Range{From: next, To: stored.Offset})
		next = stored.Offset + 1
		if r.left(m).has(stored.Offset) {
			continue
		}
		letter, ours := r.letterOf(m.extent.Partition, stored)
		if ours && r.matcher.Choose(ctx, letter.candidate()) {
			chosen = append(chosen, letter)
			continue
		}
		r.progress.Remaining--
		if ours {
			continue
		}
		r.progress.Ignored++
		// One that names the group and cannot be read may be a later release's dead letter.
		if letter.Group != "" || !deadletter.NamesGroup(stored, r.Settings.Group) {
			m.markDone(only(stored.Offset))
		}
	}
	r.progress.Chosen += int64(len(chosen))
	return chosen
}

func (r *repair) saveAndReport(ctx context.Context, m *marks) error {
	save := r.save
	if len(m.changed) > 0 && time.Since(r.copiedAt) >= copyInterval {
		save = r.saveAndCopy
	}
	if err := save(ctx, m); err != nil {
		return err
	}
	return r.report(r.progress)
}

func (r *repair) save(ctx context.Context, m *marks) error {
	if r.writer == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	written, deletions := m.changes(r.writer, time.Now())
	if len(written)+len(deletions) == 0 {
		return nil
	}
	if err := r.Store.WriteDocuments(ctx, written...); err != nil {
		return err
	}
	if err := r.Store.WriteDocuments(ctx, deletions...); err != nil {
		return err
	}
	m.saved(r.writer)
	return nil
}

func (r *repair) saveAndCopy(ctx context.Context, m *marks) error {
	if err := r.save(ctx, m); err != nil {
		return err
	}
	return r.copy(ctx, m)
}

// copy keeps the first release's record true, so that its pods pass over what is done.
func (r *repair) copy(ctx context.Context, m *marks) error {
	p := m.extent.Partition
	if r.writer == "" || len(m.done) == 0 && r.Store.RedriveProgress(p) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	whole, err := r.Store.CopyRedriveProgress(ctx, p, m.releasedPosition())
	if err == nil && !whole {
		r.Log.Warn("the dead letters that are done are too scattered for the first release's record, so a redrive by a pod of that release would deliver some of them",
			"topic", p.Topic, "partition", p.Number)
	}
	r.copiedAt = time.Now()
	return err
}

func untested(matcher *choose.Matcher) error {
	if err := matcher.Untested(); err != nil {
		return refusal.Errorf(refusal.Aborted, "%v", err)
	}
	return nil
}

// Package recover decides where a partition starts, from evidence that package
// locate gathers, and holds the format of a position. It does no I/O. Import it as
// "recovery": its own name hides the built-in.
package recover

import (
	"slices"
	"strconv"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Position is a partition's progress with what ties it to one log. It is stored
// in the commit's metadata and copied to the checkpoint.
type Position struct {
	record.Progress
	// TopicID and ClusterID are empty when unknown.
	TopicID   string
	ClusterID string
	// ResetID is the id of the last reset applied, or empty.
	ResetID string
	// Generation and Fingerprint stand in for the topic's id on a broker that has
	// none. Generation counts the topics of this name from 1, and is 0 when
	// unknown. Fingerprint is of a record that was read lately, or nil.
	Generation  int64
	Fingerprint *record.Fingerprint
	// Parked is set while the partition has parked records.
	Parked *record.ParkedMark
}

// Equal tells whether two positions are the same in every field.
func (p Position) Equal(q Position) bool {
	return p.Offset == q.Offset && p.Epoch == q.Epoch && p.Gap == q.Gap && slices.Equal(p.Done, q.Done) && p.DoneEpoch == q.DoneEpoch &&
		p.ResumeTime == q.ResumeTime && p.Attempts == q.Attempts && p.RetryAt == q.RetryAt && p.Suspects == q.Suspects && p.Crashes == q.Crashes &&
		p.TopicID == q.TopicID && p.ClusterID == q.ClusterID && p.ResetID == q.ResetID && p.Generation == q.Generation &&
		sameValue(p.Fingerprint, q.Fingerprint) && sameValue(p.Parked, q.Parked)
}

func sameValue[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }

// Identity is what tells one log from another of the same name.
type Identity struct {
	TopicID, ClusterID string
	// Generation is 0 unless the broker has no topic ids.
	Generation int64
}

// At is a position that starts afresh in this log. The epoch is the log's
// current one, which reaches to every offset that the log has.
func (id Identity) At(offset int64, epoch int32, resumeTime int64) Position {
	p := Position{Progress: record.ProgressAt(offset), TopicID: id.TopicID, ClusterID: id.ClusterID, Generation: id.Generation}
	p.Epoch, p.ResumeTime = epoch, resumeTime
	return p
}

// Holds tells whether nothing shows the position to be of another log.
func (id Identity) Holds(p Position) bool {
	return !differ(id.ClusterID, p.ClusterID) && !differ(id.TopicID, p.TopicID) && !differ(id.Generation, p.Generation)
}

// differ tells whether two values are both known and not equal.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// LogID is what record ids are made from. It is empty in a topic's first
// generation, as it is in the first release.
func (p Position) LogID() string {
	if p.Generation > 1 {
		return "generation " + strconv.FormatInt(p.Generation, 10)
	}
	return p.TopicID
}

// Distance counts the offsets that a move to another position would pass
// although they are not done, and those that it would repeat although they are.
func (p Position) Distance(to Position) (skipped, replayed int64) {
	from, target := p.allDone(), to.allDone()
	both := overlap(from, target)
	return overlap(target, target) - both, overlap(from, from) - both
}

func (p Position) allDone() []record.Range {
	return append([]record.Range{{To: p.Offset}}, p.Done...)
}

// overlap counts the offsets that two ascending lists of ranges share.
func overlap(a, b []record.Range) (shared int64) {
	for len(a) > 0 && len(b) > 0 {
		shared += max(min(a[0].To, b[0].To)-max(a[0].From, b[0].From), 0)
		if a[0].To > b[0].To {
			a, b = b, a
		}
		a = a[1:]
	}
	return shared
}

// advancedTo gives up the offsets below one, and keeps what is done above it.
func (p Position) advancedTo(offset int64) Position {
	if offset <= p.Offset {
		return p
	}
	for len(p.Done) > 0 && p.Done[0].From <= offset {
		offset, p.Done = max(offset, p.Done[0].To), p.Done[1:]
	}
	p.Offset, p.Gap, p.Attempts, p.RetryAt = offset, 0, 0, 0
	if p.Suspects.To <= offset {
		p.Suspects, p.Crashes = record.Range{}, 0
	}
	return p.withRanges(len(p.Done))
}

// cutAt forgets all that is known of the offsets from one on.
func (p Position) cutAt(offset int64) Position {
	var done []record.Range
	for _, r := range p.Done {
		if r.From < offset {
			done = append(done, record.Range{From: r.From, To: min(r.To, offset)})
		}
	}
	p.Done = done
	if offset <= p.Offset {
		p.Offset, p.Gap, p.Attempts, p.RetryAt = offset, 0, 0, 0
	}
	p.Suspects.To = min(p.Suspects.To, offset)
	if p.Suspects.To <= max(p.Suspects.From, p.Offset) {
		p.Suspects, p.Crashes = record.Range{}, 0
	}
	return p.withRanges(len(done))
}

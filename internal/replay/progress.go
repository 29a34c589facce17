package replay

import (
	"fmt"
	"strings"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/scan"
)

// Progress is how far a replay has come, on all pods that have worked on it. It is all that the
// next pod needs in order to go on. Its JSON is a stored format.
type Progress struct {
	// Planned says that Rest has been worked out. Records that are written later are not replayed.
	Planned bool `json:"planned,omitzero"`
	// Rest is what has yet to be read, or to be finished by the app.
	Rest []TopicRest `json:"rest,omitempty"`
	// Chosen counts the chosen records that lie before Rest.
	Chosen int64 `json:"chosen,omitzero"`
	// These count what became of records. One that a second pod sends again can count twice.
	Acked        int64 `json:"acked,omitzero"`
	DeadLettered int64 `json:"deadLettered,omitzero"`
	Filtered     int64 `json:"filtered,omitzero"`
	// Expired counts the offsets that Kafka deleted before they were read.
	Expired int64 `json:"expired,omitzero"`
	// Untested says, unless it is empty, that some records could not be tested against the choice.
	Untested string `json:"untested,omitempty"`
	// Obstacle is why a record does not get through now.
	Obstacle string `json:"obstacle,omitempty"`
}

// TopicRest is a topic's spans, in few bytes, since a topic may have thousands.
type TopicRest struct {
	Topic string `json:"topic"`
	LogID string `json:"logId,omitempty"`
	// Spans has the partition, the first offset and the end of each.
	Spans [][3]int64 `json:"spans"`
}

func restOf(spans []scan.Span) (rest []TopicRest) {
	for _, span := range spans {
		if len(rest) == 0 || rest[len(rest)-1].Topic != span.Partition.Topic {
			rest = append(rest, TopicRest{Topic: span.Partition.Topic, LogID: span.LogID})
		}
		last := &rest[len(rest)-1]
		last.Spans = append(last.Spans, [3]int64{int64(span.Partition.Number), span.From, span.To})
	}
	return rest
}

func (p Progress) spans() (spans []scan.Span) {
	for _, topic := range p.Rest {
		for _, s := range topic.Spans {
			spans = append(spans, scan.Span{
				Partition: record.Partition{Topic: topic.Topic, Number: int32(s[0])}, LogID: topic.LogID, Range: record.Range{From: s[1], To: s[2]},
			})
		}
	}
	return spans
}

// Remaining counts the offsets of Rest, chosen or not.
func (p Progress) Remaining() (offsets int64) {
	for _, span := range p.spans() {
		offsets += span.To - span.From
	}
	return offsets
}

func (p Progress) response() *pb.ReplayResponse {
	response := &pb.ReplayResponse{
		Chosen: p.Chosen, Acked: p.Acked, DeadLettered: p.DeadLettered, Filtered: p.Filtered, Remaining: p.Remaining(), Obstacle: p.Obstacle,
	}
	if spans := p.spans(); len(spans) > 0 {
		response.Next = &pb.PartitionOffset{Topic: spans[0].Partition.Topic, Partition: spans[0].Partition.Number, Offset: spans[0].From}
	}
	return response
}

// furthest returns the progress of the pod that came furthest. Each has gone on from the one before.
func furthest(reports []command.Report[Progress]) (best Progress) {
	for _, report := range reports {
		if p := report.Value; p != nil && p.Planned && (!best.Planned || p.Remaining() <= best.Remaining()) {
			best = *p
		}
	}
	return best
}

// appGone is the last Obstacle of a pod that has handed the replay over for want of its app.
const appGone = "the sidecar's app has gone away"

// appsLostAt counts the pods whose app went away just where the progress stands.
func appsLostAt(at Progress, reports []command.Report[Progress]) (count int) {
	for _, report := range reports {
		if p := report.Value; p != nil && p.Obstacle == appGone && p.Remaining() == at.Remaining() {
			count++
		}
	}
	return count
}

// incomplete is an error if a replay that has ended left out records that may have been chosen.
func (p Progress) incomplete() error {
	var reasons []string
	if p.Expired > 0 {
		reasons = append(reasons, fmt.Sprintf("Kafka deleted %d offset(s) before they were read", p.Expired))
	}
	if p.Untested != "" {
		reasons = append(reasons, p.Untested)
	}
	if len(reasons) == 0 {
		return nil
	}
	return refusal.Errorf(refusal.Aborted, "%s", strings.Join(reasons, "; "))
}

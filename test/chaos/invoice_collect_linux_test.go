package chaos

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/audit"
)

// shopCommits returns each group's commits from the coordinator's log, without those of
// transactions that aborted. The groups must have stopped.
func shopCommits(t *testing.T, broker *bed.Broker) map[string][]audit.Commit {
	commits := map[string][]audit.Commit{}
	for _, record := range broker.ReadCommitted(offsetsTopic) {
		var key kmsg.OffsetCommitKey
		var value kmsg.OffsetCommitValue
		// Higher versions of the key are the groups' other records.
		if key.ReadFrom(record.Key) != nil || key.Version > 1 || record.Value == nil {
			continue
		}
		bed.Must(t, value.ReadFrom(record.Value))
		commits[key.Group] = append(commits[key.Group], audit.Commit{
			Place: audit.Place{Partition: int(key.Partition), Offset: int(value.Offset)},
			At:    time.UnixMilli(value.CommitTimestamp), Metadata: value.Metadata,
		})
	}
	return commits
}

// audit reads what the closed shop has written, with franz-go.
func (s *shop) audit(commits map[string][]audit.Commit) ([]audit.Violation, audit.Tally) {
	h, broker := &s.history, s.feed.Broker
	h.Commits = commits[s.feed.Group]
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		bed.Must(s.t, err)
		return n
	}
	writeOf := func(r *kgo.Record, of audit.Place) audit.Write {
		return audit.Write{Of: of, At: r.Timestamp, Transactional: r.Attrs.IsTransactional(), Key: string(r.Key)}
	}
	for _, r := range broker.ReadCommitted(s.invoices) {
		h.Invoices = append(h.Invoices, writeOf(r, placeOfOrder(number(string(r.Value)))))
	}
	for _, r := range broker.ReadCommitted(s.letters) {
		header := func(name string) int { return number(bed.LetterHeader(r, name)) }
		letter := writeOf(r, audit.Place{Partition: header("sidecar-partition"), Offset: header("sidecar-offset")})
		letter.Attempts = header("sidecar-attempts")
		h.Letters = append(h.Letters, letter)
	}
	if s.parking {
		for _, r := range broker.ReadCommitted(bed.RetryTopic(s.feed)) {
			// The key is GROUP/LOG-PARTITION-OFFSET-EPOCH.
			if id, ours := strings.CutPrefix(string(r.Key), s.feed.Group+"/"); ours && r.Value != nil {
				parts := strings.Split(id, "-")
				h.Copies = append(h.Copies, writeOf(r, audit.Place{Partition: number(parts[1]), Offset: number(parts[2])}))
			}
		}
	}
	return audit.Check(h)
}

// judge fails the test for each broken rule, and for a run that tried too little.
func (s *shop) judge(commits map[string][]audit.Commit) audit.Tally {
	violations, tally := s.audit(commits)
	for _, v := range violations {
		s.t.Error(v)
	}
	if tally.Commits == 0 || s.parking && tally.Parked == 0 {
		s.t.Error("the run proves little: no commit was found, or no order was parked")
	}
	s.t.Log(tally)
	return tally
}

func (s *shop) topics() []string {
	topics := []string{s.feed.Topic, s.invoices, s.letters, bed.CheckpointTopic(s.feed)}
	if s.parking {
		topics = append(topics, bed.RetryTopic(s.feed))
	}
	return topics
}

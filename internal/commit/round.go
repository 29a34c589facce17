package commit

import (
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// partitionCommit is one partition's part of a round.
type partitionCommit struct {
	partition *Partition
	pending   Pending
	// found is false when the partition has no position that may be committed.
	found bool
	// metadata is the pending position as a commit can hold it.
	metadata recovery.Metadata
	err      error
}

// commitRound takes each partition's position from its source, stores those that
// need it, and tells the sources what Kafka now holds.
func (c *Committer) commitRound(ctx context.Context, requests []request) []error {
	c.sending <- struct{}{}
	defer func() { <-c.sending }()
	always := map[*Partition]bool{}
	for _, r := range requests {
		always[r.partition] = always[r.partition] || r.always
	}
	began, store := time.Now(), c.storeInSink
	if c.parts.Transactions != nil {
		store = c.storeInTransaction
	}
	shares, due := store(ctx, always)
	c.confirm(due)
	for _, s := range shares {
		if s.err == nil && s.pending.Stored != nil {
			s.pending.Stored(s.leadingRangesStored())
		}
		s.partition.failed.Store(s.err != nil)
		c.failures.note(s.partition, s.err, began)
	}
	c.reportFailures()

	results := make([]error, len(requests))
	for i, r := range requests {
		results[i] = shares[r.partition].err
	}
	return results
}

// confirm notes the positions that Kafka has stored.
func (c *Committer) confirm(due []*partitionCommit) {
	for _, s := range due {
		if s.err == nil {
			s.partition.confirm(s.metadata.Stored, s.metadata.Text)
			c.noteCosts(s.metadata.Omits)
		}
	}
}

// storeInSink returns each partition's share, and those that it tried to store. always has
// the partitions, and says which are stored even if unchanged.
func (c *Committer) storeInSink(ctx context.Context, always map[*Partition]bool) (shares map[*Partition]*partitionCommit, due []*partitionCommit) {
	shares = map[*Partition]*partitionCommit{}
	for p := range always {
		s := c.takePosition(p)
		shares[p] = s
		if s.found && (always[p] || p.needs(s.metadata)) {
			due = append(due, s)
		}
	}
	c.store(ctx, due)
	return shares, due
}

// takePosition gets the position to commit from the partition's source.
func (c *Committer) takePosition(p *Partition) *partitionCommit {
	s := &partitionCommit{partition: p}
	if p.Released() {
		s.err = ErrReleased
		return s
	}
	s.pending, s.found = p.source()
	switch {
	case !s.found:
	case c.parts.Transactions == nil:
		s.fit(c.budget)
	default:
		s.fitKeeping(c.budget)
	}
	return s
}

func (s *partitionCommit) fit(budget recovery.MetadataBudget) {
	stored, _ := s.partition.Stored()
	s.metadata = budget.Fit(s.pending.Position, stored.Done)
}

// leadingRangesStored counts the done ranges up to the first that the metadata lacks.
func (s *partitionCommit) leadingRangesStored() (count int) {
	stored, wanted := s.metadata.Stored.Done, s.pending.Position.Done
	for count < len(stored) && stored[count] == wanted[count] {
		count++
	}
	return count
}

// store sets each one's err. Kafka's answer does not say which partition failed,
// so after a refusal the topics are tried apart.
func (c *Committer) store(ctx context.Context, due []*partitionCommit) {
	if len(due) == 0 {
		return
	}
	byTopic := map[string][]*partitionCommit{}
	for _, s := range due {
		byTopic[s.partition.id.Topic] = append(byTopic[s.partition.id.Topic], s)
	}
	err := c.send(ctx, c.parts.Sink, due)
	fault := fetch.ClassifyCommit(err)
	if fault == fetch.CommitTooLarge && c.shrink(due) {
		c.store(ctx, due)
		return
	}
	c.parts.Count(err)
	c.parts.Membership.AfterCommit(err)
	if fault == fetch.CommitRefused && len(byTopic) > 1 {
		for _, ofTopic := range byTopic {
			c.store(ctx, ofTopic)
		}
		return
	}
	for _, s := range due {
		s.err = err
	}
}

func (c *Committer) send(ctx context.Context, sink Sink, due []*partitionCommit) error {
	entries := make([]Entry, len(due))
	for i, s := range due {
		entries[i] = Entry{Partition: s.partition.id, Position: s.metadata.Stored, Metadata: s.metadata.Text}
	}
	if err := c.parts.Membership.BeforeCommit(ctx, entries); err != nil {
		return err
	}
	return sink.Store(ctx, entries)
}

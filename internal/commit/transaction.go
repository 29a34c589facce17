package commit

import (
	"context"
	"errors"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// errNoLongerFits is the answer for a partition whose commit would have to leave out acks
// that an earlier one has. Their records would come again, and be published twice.
var errNoLongerFits = errors.New("the acks that are committed no longer fit the commit's metadata; " +
	"have the app finish the partition's oldest records, or raise the broker's offset.metadata.max.bytes")

// Transactions makes each round one transaction, which also holds the outputs of its acks.
type Transactions interface {
	// Begin is called before any position is taken.
	Begin() Transaction
	// BeginWithoutOutputs is Begin for a transaction that holds only positions.
	BeginWithoutOutputs() Transaction
}

// Transaction is the Sink of one round. Until End, the positions that the sources give
// include the acks whose outputs it holds.
type Transaction interface {
	// Store is called at most once, and may be given no entries.
	Sink
	HasOutputs() bool
	// Partitions lists those that it acts for. It must carry the position of each.
	Partitions() []record.Partition
	// Exclude takes out the outputs of the partition's records at the offsets, and
	// ExcludePartition all of the partition's. Each is false if there were none.
	Exclude(p record.Partition, offsets []record.Range) bool
	ExcludePartition(record.Partition) bool
	// End leaves the outputs that were not stored for the next round.
	End()
}

// storeInTransaction is a round with --exactly-once. It adds to always the partitions that
// the transaction acts for, and returns the shares of all, and those that it tried to store.
func (c *Committer) storeInTransaction(ctx context.Context, always map[*Partition]bool) (shares map[*Partition]*partitionCommit, due []*partitionCommit) {
	c.retryRefusedTopics(ctx, always)
	begin := c.parts.Transactions.Begin
	if ctx.Err() != nil {
		// The outputs may be the next committer's by now. Its positions would count those of this round as stored.
		begin = c.parts.Transactions.BeginWithoutOutputs
	}
	tx := begin()
	defer tx.End()
	owners := map[record.Partition]*Partition{}
	for _, p := range c.partitions() {
		if !p.Released() {
			owners[p.id] = p
		}
	}
	for _, id := range tx.Partitions() {
		if p := owners[id]; p == nil {
			tx.ExcludePartition(id)
		} else if !always[p] {
			always[p] = false
		}
	}
	for fits := false; !fits; {
		shares, fits = c.takeFitting(tx, always)
	}
	for _, id := range tx.Partitions() {
		always[owners[id]] = true
	}
	for p, s := range shares {
		if s.found && s.err == nil && (always[p] || p.needs(s.metadata)) {
			due = append(due, s)
		}
	}
	if len(due) == 0 && !tx.HasOutputs() {
		return shares, nil
	}
	if err := c.storeOnce(ctx, tx, due); isTopicRefusal(err) && len(due) > 0 {
		tx.End()
		c.findRefusedTopics(ctx, due)
	}
	return shares, due
}

// takeFitting takes the partitions' positions. It is false if it had to take outputs out of the
// transaction, since an ack's outputs go only with a position that records it. That changes
// the positions, of other partitions too.
func (c *Committer) takeFitting(tx Transaction, partitions map[*Partition]bool) (shares map[*Partition]*partitionCommit, fits bool) {
	shares, fits = map[*Partition]*partitionCommit{}, true
	for p := range partitions {
		s := c.takePosition(p)
		shares[p] = s
		if refusal := c.refusedTopics[p.id.Topic]; refusal != nil && s.found {
			s.err = refusal
		}
		if !s.found || s.err != nil {
			fits = !tx.ExcludePartition(p.id) && fits
		} else if lacking := s.metadata.Lacks(s.pending.Position); len(lacking) > 0 {
			fits = !tx.Exclude(p.id, lacking) && fits
		}
	}
	return shares, fits
}

func (s *partitionCommit) fitKeeping(budget recovery.MetadataBudget) {
	stored, _ := s.partition.Stored()
	var fits bool
	if s.metadata, fits = budget.FitKeeping(s.pending.Position, stored.Done); !fits {
		s.err = errNoLongerFits
	}
}

// storeOnce leaves a commit with too much metadata to the next round, whose outputs will differ.
func (c *Committer) storeOnce(ctx context.Context, tx Transaction, due []*partitionCommit) error {
	err := c.send(ctx, tx, due)
	if fetch.ClassifyCommit(err) == fetch.CommitTooLarge && c.budget.Refused(longestMetadata(due)) {
		err = errors.New("the broker takes less metadata")
	} else {
		c.parts.Count(err)
		c.parts.Membership.AfterCommit(err)
	}
	for _, s := range due {
		s.err = err
	}
	return err
}

// pauseAfter is the least time between a transaction that has failed and the next. A full outbox
// asks for that at once, and each writes its outputs anew.
func pauseAfter(errs []error) (pause time.Duration) {
	const shortest = 50 * time.Millisecond
	for _, err := range errs {
		if _, leftOut := errors.AsType[*topicRefusedError](err); leftOut {
			continue
		}
		if _, isKafkas := errors.AsType[kafka.Error](err); isKafkas && fetch.ClassifyCommit(err) == fetch.CommitRefused {
			return refusedRetry
		} else if err != nil && !errors.Is(err, ErrReleased) {
			pause = shortest
		}
	}
	return pause
}

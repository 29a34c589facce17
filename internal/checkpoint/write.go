package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// reclaimAfter is when a superseded writer takes a new term. It outlasts a session, so a
// writer that still goes on after it is the partition's owner, whatever term another took.
const reclaimAfter = 2 * time.Minute

// ownership is the term under which this process writes a partition's checkpoints.
type ownership struct {
	// given is the term that the owner passes, and term the one that is written.
	given, term     int64
	supersededSince time.Time
}

// change sets a key, or deletes it when the entry is nil.
type change struct {
	key   key
	entry *entry
}

// Write stores the checkpoints that differ from what the topic holds, except
// those of a partition that has a newer owner. With checkpoints off it does nothing.
func (s *Store) Write(ctx context.Context, checkpoints []recovery.Checkpoint) error {
	if !s.Enabled() {
		return nil
	}
	var changes []change
	s.mu.Lock()
	failure := s.readErr
	if failure == nil {
		for _, checkpoint := range checkpoints {
			changes = append(changes, s.changesFor(checkpoint, time.Now().UTC())...)
		}
	}
	s.mu.Unlock()
	if failure != nil {
		return &storeError{text: s.explain(failure), cause: failure}
	}
	return s.put(ctx, changes)
}

func (s *Store) changesFor(checkpoint recovery.Checkpoint, now time.Time) []change {
	p, stored := checkpoint.Partition, s.view.stored(checkpoint.Partition)
	term, owner := s.termFor(checkpoint, stored.Checkpoint, now)
	if !owner {
		return nil
	}
	if stored.Reset != nil && !stored.ResetPending("") {
		// Without the id, a reset that was applied long ago would count as new.
		checkpoint.Position.ResetID = stored.Reset.ResetID
	}
	own := key{kind: kindCheckpoint, partition: p, term: term}
	held := s.view.byPartition[p][own]
	intact := held != nil && !held.damaged
	var changes []change
	if !intact || s.writeErr != nil || held.entry.Final != checkpoint.Final || !storedAlike(recovery.Position(*held.entry.Position), checkpoint.Position) {
		changes = append(changes, change{own, &entry{Time: now, Position: (*storedPosition)(&checkpoint.Position), Final: checkpoint.Final}})
	}
	// Former owners' keys go only once this one's has been read back.
	for k, other := range s.view.byPartition[p] {
		if intact && k.kind == kindCheckpoint && (k.term < term || k.term > term && other.entry == nil) {
			changes = append(changes, change{key: k})
		}
	}
	return changes
}

// storedAlike tells whether two positions have the same text. Most are equal, which is quicker to see.
func storedAlike(a, b recovery.Position) bool { return a.Equal(b) || a.Text() == b.Text() }

func (s *Store) termFor(checkpoint recovery.Checkpoint, highest *recovery.Checkpoint, now time.Time) (term int64, owner bool) {
	c := s.owned[checkpoint.Partition]
	if c == nil || c.given != checkpoint.Term {
		c = &ownership{given: checkpoint.Term, term: checkpoint.Term}
		s.owned[checkpoint.Partition] = c
	}
	superseded := highest != nil && highest.Term > c.term
	switch {
	case c.term == 0, superseded && !c.supersededSince.IsZero() && now.Sub(c.supersededSince) > reclaimAfter && !checkpoint.Final:
		c.term = s.view.nextTerm(checkpoint.Partition)
	case superseded:
		if c.supersededSince.IsZero() {
			c.supersededSince = now
		}
		return 0, false
	}
	c.supersededSince = time.Time{}
	return c.term, true
}

// NewTerm returns the term of a partition's new owner. It is 0 unless the topic was just read.
func (s *Store) NewTerm(p record.Partition, synced bool) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &ownership{}
	if synced {
		c.term = s.view.nextTerm(p)
		// The last checkpoint of this process may still be on its way.
		if former := s.owned[p]; former != nil {
			c.term = max(c.term, former.term+1)
		}
	}
	c.given, s.owned[p] = c.term, c
	return c.given
}

// HeldTerm is what NewTerm last returned.
func (s *Store) HeldTerm(p record.Partition) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.owned[p]; c != nil {
		return c.given
	}
	return 0
}

// keyedData is a record before it gets its envelope. Without data it is a tombstone.
type keyedData struct {
	key  string
	data []byte
}

func (s *Store) put(ctx context.Context, changes []change) (err error) {
	records := make([]keyedData, len(changes))
	for i, c := range changes {
		records[i].key = c.key.text(s.sub.Group)
		if c.entry == nil {
			continue
		}
		if records[i].data, err = json.Marshal(c.entry); err != nil {
			return fmt.Errorf("encode %s: %w", records[i].key, err)
		}
	}
	return s.putData(ctx, records)
}

func (s *Store) putData(ctx context.Context, records []keyedData) (err error) {
	if len(records) == 0 {
		return nil
	}
	messages := make([]*kafka.Message, len(records))
	for i, r := range records {
		messages[i] = &kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &s.partition.Topic}, Key: []byte(r.key)}
		if r.data == nil {
			continue
		}
		if messages[i].Value, err = wrap(r.key, r.data); err != nil {
			return fmt.Errorf("encode %s: %w", r.key, err)
		}
	}
	var failure error
	for _, err := range s.client.Write(ctx, messages) {
		if err != nil && !isPermanent(failure) {
			failure = s.writeFailure(err)
		}
	}
	if errors.Is(failure, context.Canceled) {
		return failure
	}
	s.update(func() {
		s.writeErr, s.wrote = failure, failure == nil
		if s.wrote {
			s.unwritable = nil
		}
	})
	if failure != nil {
		s.verifyNow.Send()
		return &storeError{text: s.explain(failure), cause: failure}
	}
	return nil
}

func positionChange(k kind, p record.Partition, position recovery.Position) change {
	return change{key{kind: k, partition: p}, &entry{Time: time.Now().UTC(), Position: (*storedPosition)(&position)}}
}

// writeAndSync writes to a topic that is known to be fit, and reads the changes back.
func (s *Store) writeAndSync(ctx context.Context, changes ...change) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	if err := s.put(ctx, changes); err != nil {
		return err
	}
	return s.Sync(ctx)
}

package retrytopic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	readBytes = 256 << 10
	// readTimeout is how long a partition that has more may yield nothing.
	readTimeout = 15 * time.Second
	// seekBytes is the distance to the next wanted copy from which a new fetch is quicker.
	seekBytes = 8 << 20
)

// lockForReading waits until no other goroutine reads the partition, since a client can
// fetch it from only one offset, and until few read others.
func (s *Store) lockForReading(ctx context.Context, p record.Partition) (unlock func(), err error) {
	s.mu.Lock()
	if s.readLocks[p] == nil {
		s.readLocks[p] = make(chan struct{}, 1)
	}
	own := s.readLocks[p]
	s.mu.Unlock()
	select {
	case own <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case s.readSlots <- struct{}{}:
		return func() { <-s.readSlots; <-own }, nil
	case <-ctx.Done():
		<-own
		return nil, ctx.Err()
	}
}

// read passes on a locked partition's batches from an offset, for as long as more says so.
func (s *Store) read(ctx context.Context, topicID string, p record.Partition, from int64, more func(fetch.Batch, Queue) bool) (err error) {
	q, err := s.parts.Client.Start(topicID, p, from)
	if err != nil {
		return fmt.Errorf("read %v: %w", p, err)
	}
	defer func() { q.Stop(err != nil && ctx.Err() == nil) }()
	for {
		batch, err := fetch.AwaitBatchFor(ctx, q, readBytes, readTimeout)
		switch {
		case errors.Is(err, fetch.ErrNothingFetched):
			return fmt.Errorf("read %v: nothing came for %v", p, readTimeout)
		case err != nil:
			return err
		case !more(batch, q):
			return nil
		case batch.Err != nil:
			return fmt.Errorf("read %v: %w", p, batch.Err)
		}
	}
}

// Fetch returns the wanted copies of a partition that has the mark, in the order given. A
// former owner's late write and compaction can move or remove one, so a copy that is not
// in its place is looked for in the whole partition before it counts as ended. Without topic
// ids it then counts as lost, since a topic that was made again looks the same.
func (s *Store) Fetch(ctx context.Context, source record.Partition, mark record.ParkedMark, wanted []park.Wanted) ([]park.Fetched, error) {
	fetched := make([]park.Fetched, len(wanted))
	missing := make([]*park.Fetched, len(wanted))
	for i, w := range wanted {
		fetched[i].Wanted, missing[i] = w, &fetched[i]
	}
	missing, err := s.fetchInPlace(ctx, source, mark, missing)
	if err != nil || len(missing) == 0 {
		return fetched, err
	}
	found, err := s.scan(ctx, source, &mark)
	if err == nil {
		err = found.Check()
	}
	if err != nil {
		return nil, err
	}
	for _, f := range missing {
		if _, parked := found.Offset(f.ID); !parked && mark.TopicID == "" {
			return nil, park.Displaced("the copy of %v is gone from offset %d of the retry topic's partition %d", f.ID, f.Offset, mark.Partition)
		}
	}
	missing = slices.DeleteFunc(missing, func(f *park.Fetched) (ended bool) {
		offset, parked := found.Offset(f.ID)
		if !parked {
			s.parts.Log.Info("a parked record was ended by the partition's former owner", "topic", source.Topic, "partition", source.Number, "id", f.ID.String())
		}
		f.Offset = offset
		return !parked
	})
	if missing, err = s.fetchInPlace(ctx, source, mark, missing); err == nil && len(missing) > 0 {
		err = fmt.Errorf("the copy of %v keeps moving", missing[0].ID)
	}
	return fetched, err
}

// fetchInPlace sets the copies that are at their offsets, and returns the others.
func (s *Store) fetchInPlace(ctx context.Context, source record.Partition, mark record.ParkedMark, wanted []*park.Fetched) ([]*park.Fetched, error) {
	topic, p, _ := s.home(source, &mark)
	unlock, err := s.lockForReading(ctx, p)
	if err != nil {
		return nil, err
	}
	defer unlock()
	slices.SortFunc(wanted, func(a, b *park.Fetched) int { return cmp.Compare(a.Offset, b.Offset) })
	picker := &picker{group: s.parts.Settings.Group, partition: p, ahead: wanted}
	for len(picker.ahead) > 0 && err == nil {
		err = cmp.Or(s.read(ctx, topic.ID, p, picker.ahead[0].Offset, picker.pick), picker.err)
	}
	return slices.DeleteFunc(wanted, func(f *park.Fetched) bool { return f.Copy != nil }), err
}

// picker takes the wanted copies out of a partition's batches.
type picker struct {
	group     string
	partition record.Partition
	// ahead holds those that have not been reached, by offset.
	ahead []*park.Fetched
	err   error
}

// pick tells whether to read on, rather than to stop or to start again further on.
func (p *picker) pick(batch fetch.Batch, _ Queue) bool {
	for i := range batch.Records {
		for stored := &batch.Records[i]; len(p.ahead) > 0 && p.ahead[0].Offset <= stored.Offset; p.ahead = p.ahead[1:] {
			if p.ahead[0].Offset == stored.Offset && p.err == nil {
				p.err = p.take(p.ahead[0], stored)
			}
		}
	}
	if batch.AtEnd {
		p.ahead = nil
	}
	count := int64(len(batch.Records))
	if len(p.ahead) == 0 || p.err != nil || count == 0 {
		return len(p.ahead) > 0 && p.err == nil
	}
	return (p.ahead[0].Offset-batch.Records[count-1].Offset)*(batch.Cost/count) < seekBytes
}

func (p *picker) take(f *park.Fetched, stored *record.Record) error {
	if id, ours := park.ParseKey(p.group, stored.Key); !ours || id != f.ID {
		return park.Displaced("offset %d of %v no longer holds the record that was parked there", stored.Offset, p.partition)
	}
	// The clone lets go of the batch's memory. One that cannot be read is left to the scan.
	if c, err := park.Decode(f.ID, stored.Key, slices.Clone(stored.Value)); err == nil {
		f.Copy = &c
	}
	return nil
}

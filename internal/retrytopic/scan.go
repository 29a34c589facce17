package retrytopic

import (
	"context"
	"errors"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// gatherTime lets the partitions of one assignment join one scan.
const gatherTime = 20 * time.Millisecond

var errScanAbandoned = errors.New("the scan was given up by the partition that began it")

// sharedScan serves all the source partitions that ask for a retry partition before its
// reading begins. The first of them does the reading.
type sharedScan struct {
	// requests grows, under the Store's mutex, until then.
	requests []*scanRequest
	// done is closed once the rest, and each request's found, are set.
	done   chan struct{}
	extent park.Extent
	err    error
}

type scanRequest struct {
	source record.Partition
	mark   *record.ParkedMark
	found  *park.Found
}

// scan reads all that was written for a source partition before the call. It checks the
// log against the mark, and leaves Found.Check to the caller.
func (s *Store) scan(ctx context.Context, source record.Partition, mark *record.ParkedMark) (*park.Found, error) {
	topic, p, err := s.home(source, mark)
	if err != nil {
		return nil, err
	}
	request := &scanRequest{source: source, mark: mark}
	shared, first := s.join(logName{topic.ID, p}, request)
	if first {
		shared.extent, shared.err = s.serve(ctx, topic, p, shared)
		if ctx.Err() != nil {
			shared.err = errScanAbandoned
		}
		close(shared.done)
	}
	select {
	case <-shared.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch {
	case mark == nil:
		return request.found, shared.err
	case shared.err != nil:
		// This tells a topic that has lost records from one that cannot be read just now.
		if err := s.Verify(ctx, source, *mark); err != nil {
			return nil, err
		}
		return nil, errors.New(shared.err.Error()) // It must not pass for errNoTopic.
	}
	return request.found, s.check(ctx, shared.extent, *mark)
}

// logName names one partition of one retry topic.
type logName struct {
	topicID   string
	partition record.Partition
}

func (s *Store) join(key logName, request *scanRequest) (shared *sharedScan, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared = s.scans[key]
	if first = shared == nil; first {
		shared = &sharedScan{done: make(chan struct{})}
		s.scans[key] = shared
	}
	shared.requests = append(shared.requests, request)
	return shared, first
}

// serve reads the partition for the scan's requests, and returns its extent afterwards.
func (s *Store) serve(ctx context.Context, topic Topic, p record.Partition, shared *sharedScan) (park.Extent, error) {
	wake.Sleep(ctx, gatherTime, nil)
	s.mu.Lock()
	delete(s.scans, logName{topic.ID, p})
	s.mu.Unlock()
	extent, err := s.extentOf(ctx, topic, p, false)
	if err != nil {
		return extent, err
	}
	scan := park.NewScan(s.parts.Settings.Group, extent)
	for _, request := range shared.requests {
		request.found = scan.Want(request.source, request.mark)
	}
	if extent.Log.Empty() {
		return extent, nil
	}
	if err := s.readAll(ctx, extent, func(records []record.Record) bool { scan.Add(records); return true }); err != nil {
		return extent, err
	}
	scan.Attribute(s.parts.Checkpoints.LogIDs)
	// librdkafka goes on in a topic that was made again without an error.
	return s.extentOf(ctx, topic, p, false)
}

// readAll reads a partition that is not empty at least to the extent's end, unless each says
// to stop. It goes on until it has caught up: compaction may have removed a copy on the
// way, for a later one past that end.
func (s *Store) readAll(ctx context.Context, extent park.Extent, each func([]record.Record) bool) error {
	unlock, err := s.lockForReading(ctx, extent.Partition)
	if err != nil {
		return err
	}
	defer unlock()
	next := extent.Log.Start
	return s.read(ctx, extent.TopicID, extent.Partition, next, func(batch fetch.Batch, q Queue) bool {
		if count := len(batch.Records); count > 0 {
			if !each(batch.Records) {
				return false
			}
			next = batch.Records[count-1].Offset + 1
		}
		if batch.AtEnd {
			return batch.End < extent.Log.End
		}
		if next < extent.Log.End {
			return true
		}
		end, known := q.HighWatermark()
		return !known || next < end
	})
}

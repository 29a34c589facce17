// Package retrytopic keeps the topic that holds a group's parked records: it makes and
// checks the topic, writes to it and reads from it. Package park decides what.
package retrytopic

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/batch"
	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Checkpoints is a checkpoint.Store.
type Checkpoints interface {
	Enabled() bool
	Readable() bool
	LogIDs() map[record.Partition]string
	Sync(context.Context) error
	Documents(...checkpoint.DocumentKind) ([]checkpoint.Document, <-chan struct{})
	WriteDocuments(context.Context, ...checkpoint.Document) error
}

// Parts is what a Store is handed.
type Parts struct {
	Settings    config.Subscription
	Admin       checkpoint.Admin
	Checkpoints Checkpoints
	// Client is closed by the Store.
	Client Client
	Log    *slog.Logger
}

// Store is one group's retry topic. It has no goroutine and asks Kafka nothing until the
// group has one, or is to. It is safe for concurrent use.
type Store struct {
	parts Parts

	closed    context.Context
	close     context.CancelFunc
	starting  sync.Once
	running   sync.WaitGroup
	questions *batch.Queue[record.Partition, answer]
	rounds    *batch.Queue[request, park.Written]
	// These belong to the goroutine that writes. epochs holds the leader epoch of each
	// partition whose last round went well.
	lastRoundAt time.Time
	epochs      map[logName]int32
	// readSlots limits the partitions that are read at once.
	readSlots chan struct{}

	// preparing is held across requests to Kafka, and guards the next three.
	preparing        chan struct{}
	fit              fitness
	creationFailure  error
	creationFailedAt time.Time

	mu          sync.Mutex
	readLocks   map[record.Partition]chan struct{}
	scans       map[logName]*sharedScan
	limitations []string
}

// NewStore returns a Store, without I/O. The caller must close it.
func NewStore(parts Parts) *Store {
	s := &Store{
		parts: parts, readSlots: make(chan struct{}, readersAtOnce), preparing: make(chan struct{}, 1),
		epochs: map[logName]int32{}, readLocks: map[record.Partition]chan struct{}{}, scans: map[logName]*sharedScan{},
	}
	s.closed, s.close = context.WithCancel(context.Background())
	s.questions, s.rounds = batch.NewQueue(s.answer), batch.NewQueue(s.write)
	return s
}

func (s *Store) start() {
	s.starting.Do(func() {
		s.running.Go(func() { s.questions.Run(s.closed) })
		s.running.Go(func() {
			// The producer's copies come from the calling thread's malloc arena, and each
			// arena keeps the most that it once held.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			s.rounds.Run(s.closed)
		})
	})
}

// Close must follow the end of every other call.
func (s *Store) Close() {
	s.close()
	s.running.Wait()
	s.parts.Client.Close()
}

func (s *Store) parks() bool { return len(s.parts.Settings.RetryDelays) > 0 }

// Load finds what is parked for a partition whose position holds the mark, which may be
// nil. It must follow the reading of that position, and of the checkpoint topic. It
// returns nil if the group has no retry topic, and a park.LossError for one that has lost
// what the mark stands for.
func (s *Store) Load(ctx context.Context, source record.Partition, mark *record.ParkedMark) (*park.Found, error) {
	// The checkpoint topic may be what names the retry topic, or the only place that has the mark.
	if checkpoints := s.parts.Checkpoints; !checkpoints.Readable() && checkpoints.Enabled() && s.parks() {
		if err := checkpoints.Sync(ctx); err != nil {
			return nil, err
		}
	}
	found, err := s.scan(ctx, source, mark)
	// A group that parks no more and has nothing parked need not keep its rights to the topic.
	if errors.Is(err, errNoTopic) || mark == nil && !s.parks() && errors.Is(cluster.Classify(err), cluster.ErrForbidden) {
		return nil, nil
	}
	return found, err
}

// Verify fails with a park.LossError if the topic has lost what the mark stands for.
func (s *Store) Verify(ctx context.Context, source record.Partition, mark record.ParkedMark) error {
	extent, err := s.extent(ctx, source, &mark)
	if err != nil {
		return err
	}
	return s.check(ctx, extent, mark)
}

func (s *Store) check(ctx context.Context, extent park.Extent, mark record.ParkedMark) error {
	return extent.Check(mark, func(epoch int32) (int64, error) {
		unlock, err := s.lockForReading(ctx, extent.Partition)
		if err != nil {
			return 0, err
		}
		defer unlock()
		return s.parts.Client.EpochEnd(ctx, extent.TopicID, extent.Partition, epoch, extent.Log.End)
	})
}

// extent describes the retry partition of a source partition. It fails with errNoTopic, or
// for a mark with a park.LossError, when the topic is not there.
func (s *Store) extent(ctx context.Context, source record.Partition, mark *record.ParkedMark) (park.Extent, error) {
	topic, p, err := s.home(source, mark)
	if err != nil {
		return park.Extent{}, err
	}
	return s.extentOf(ctx, topic, p, mark != nil)
}

func (s *Store) extentOf(ctx context.Context, topic Topic, p record.Partition, relied bool) (park.Extent, error) {
	s.start()
	found, err := s.questions.Do(ctx, p)
	if err != nil {
		return park.Extent{}, err
	}
	return found.extent(topic, p, relied)
}

// answer is what Kafka says of one partition of a retry topic.
type answer struct {
	topic cluster.Topic
	// log is nil if the leader does not answer.
	log *record.Log
	err error
}

func (a answer) extent(topic Topic, p record.Partition, relied bool) (park.Extent, error) {
	var gone string
	switch {
	case errors.Is(a.err, cluster.ErrUnknownTopic):
		gone = "has been deleted"
	case a.err != nil:
		return park.Extent{}, a.err
	case topic.isNot(a.topic.ID):
		gone = "was deleted and made again"
	case int(p.Number) >= a.topic.Partitions && relied:
		gone = "was deleted and made again with fewer partitions"
	case int(p.Number) >= a.topic.Partitions:
		return park.Extent{}, tooFewPartitions(topic, a.topic.Partitions)
	case a.log == nil:
		return park.Extent{}, fmt.Errorf("%v: %w", p, cluster.ErrNoLeader)
	default:
		return park.Extent{Partition: p, TopicID: topic.ID, Log: *a.log}, nil
	}
	if relied {
		return park.Extent{}, park.Lost("the retry topic %s %s", topic.Name, gone)
	}
	return park.Extent{}, errNoTopic
}

// answer serves the questions of many partitions with one set of requests.
func (s *Store) answer(ctx context.Context, partitions []record.Partition) []answer {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Topic
	}
	topics, err := s.parts.Admin.Topics(ctx, names)
	var existing []record.Partition
	for _, p := range partitions {
		if topic := topics[p.Topic]; topic.Err == nil && int(p.Number) < topic.Partitions {
			existing = append(existing, p)
		}
	}
	var logs map[record.Partition]record.Log
	if len(existing) > 0 {
		logs, err = s.parts.Admin.Logs(ctx, existing)
	}
	answers := make([]answer, len(partitions))
	for i, p := range partitions {
		answers[i] = answer{topic: topics[p.Topic], err: errors.Join(err, topics[p.Topic].Err)}
		if log, answered := logs[p]; answered {
			answers[i].log = &log
		}
	}
	return answers
}

// Explain gives the cause and the fix of one of the Store's errors.
func (s *Store) Explain(err error) string {
	name := s.parts.Settings.RetryTopic
	if topic, ok := Current(s.parts.Checkpoints); ok {
		name = topic.Name
	}
	_, lost := errors.AsType[*park.LossError](err)
	switch classified := cluster.Classify(err); {
	case lost:
		return err.Error()
	case errors.Is(err, checkpoint.ErrUnusable):
		return "parking needs checkpoints, and " + err.Error()
	case cluster.IsTooLarge(err):
		return fmt.Sprintf("the record is too large for the retry topic %s; raise that topic's max.message.bytes, or run `sidecar skip`", name)
	case errors.Is(classified, cluster.ErrForbidden):
		return fmt.Sprintf("the retry topic %s is unusable: %s. The sidecar needs the ACLs Read, Write and DescribeConfigs on it, "+
			"and Create unless you create it with %s", name, connect.Explain(err), Advice)
	case isRefusedCreation(err):
		return fmt.Sprintf("the retry topic %s is unusable: %v. Create it with %s", name, err, Advice)
	case errors.Is(err, errUnfit):
		return fmt.Sprintf("the retry topic %s %v", name, err)
	}
	return fmt.Sprintf("the retry topic %s is not available: %s", name, connect.Explain(err))
}

package worker

import (
	"context"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// clients are all the ways in which a connection reaches Kafka. They are
// interfaces so that the simulation can put a model in its place.
type clients struct {
	member          member
	admin           admin
	store           *recovery.Store
	newReader       func(partitions int) (reader, error)
	newLetterWriter func() letterWriter
	// describeGroup is nil unless the member may inherit an assignment.
	describeGroup func(context.Context) (cluster.Group, error)
	// rotated tells when the credentials have changed, until the context ends.
	rotated func(context.Context) <-chan struct{}
}

// member is a fetch.Member.
type member interface {
	Subscribe(topics []string)
	ExpectTopics(fetch.PartitionCounts)
	Commit([]fetch.Commit) error
	DroppedUnseen(error) bool
	Close()
}

// admin is a cluster.Admin.
type admin interface {
	recovery.Admin
	TopicNames(context.Context) ([]string, error)
	SurveyLetters(ctx context.Context, topic string) (id string, extents []deadletter.Extent, err error)
}

// reader is a fetch.Reader.
type reader interface {
	Start(p record.Partition, offset int64, epoch int32) (queue, error)
	EpochEnd(ctx context.Context, p record.Partition, epoch int32, logEnd int64) (end int64, endEpoch int32, err error)
	ReadLetters(ctx context.Context, extent deadletter.Extent, each func([]record.Record) error) error
	TopicNames() ([]string, error)
	Close()
}

// queue is a fetch.Queue.
type queue interface {
	Read(room int64) fetch.Batch
	Filled() <-chan struct{}
	HighWatermark() (int64, bool)
	Stop()
}

// letterWriter is a deadletter.Writer.
type letterWriter interface {
	Write(context.Context, []deadletter.Letter) (failures []string)
	Close()
}

func (s *Subscription) dialKafka(events fetch.GroupEvents) (clients, error) {
	m, err := fetch.NewMember(s.factory, s.settings.Group, events)
	if err != nil {
		return clients{}, err
	}
	a, err := cluster.NewAdmin(m.Client())
	if err != nil {
		m.Close()
		return clients{}, err
	}
	dialed := clients{
		member: m, admin: kafkaAdmin{a}, store: recovery.OpenStore(s.factory, a, s.settings, s.log), rotated: s.factory.Rotated,
		newReader: func(partitions int) (reader, error) {
			r, err := fetch.NewReader(s.factory, s.settings.Group, s.budget, partitions, s.log)
			if err != nil {
				return nil, err
			}
			return kafkaReader{r}, nil
		},
		newLetterWriter: func() letterWriter { return deadletter.NewWriter(s.factory, s.settings.DeadLetterTopic) },
	}
	if m.Inherits() {
		dialed.describeGroup = s.visitGroup
	}
	return dialed, nil
}

func (s *Subscription) visitGroup(ctx context.Context) (cluster.Group, error) {
	visit, err := cluster.NewVisit(s.settings, s.log)
	if err != nil {
		return cluster.Group{}, err
	}
	defer visit.Close()
	return visit.Admin.Group(ctx, s.settings.Group)
}

type kafkaAdmin struct{ *cluster.Admin }

func (a kafkaAdmin) SurveyLetters(ctx context.Context, topic string) (string, []deadletter.Extent, error) {
	return deadletter.Survey(ctx, a.Admin, topic)
}

type kafkaReader struct{ *fetch.Reader }

func (r kafkaReader) Start(p record.Partition, offset int64, epoch int32) (queue, error) {
	q, err := r.Reader.Start(p, offset, epoch)
	if err != nil {
		return nil, err // A nil pointer would make a queue that is not nil.
	}
	return q, nil
}

func (r kafkaReader) ReadLetters(ctx context.Context, extent deadletter.Extent, each func([]record.Record) error) error {
	return deadletter.Read(ctx, r.Reader, extent, each)
}

package retrytopic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

const (
	// roundInterval lets writes gather, since the checks of each round cost several requests.
	roundInterval = 20 * time.Millisecond
	// sendBytes is about how much the producer is given at once. It copies all of that.
	sendBytes = 1 << 20
)

// Write makes a partition's writes, together with those of the other partitions. A write
// counts as durable only once the log is seen to be the same one afterwards. Write fails
// only when the context ends, and the writes may then be made all the same. transact is nil
// without --exactly-once.
func (s *Store) Write(ctx context.Context, round park.Round, transact TransactFunc) (park.Written, error) {
	s.start()
	return s.rounds.Do(ctx, request{round, transact})
}

// request is one call of Write.
type request struct {
	park.Round
	transact TransactFunc
}

// share is one partition's part of a round.
type share struct {
	request
	written   *park.Written
	topic     Topic
	partition record.Partition
}

func (s *Store) write(ctx context.Context, rounds []request) []park.Written {
	wake.Sleep(ctx, roundInterval-time.Since(s.lastRoundAt), nil)
	s.lastRoundAt = time.Now()
	written := make([]park.Written, len(rounds))
	targets := targets{store: s, known: map[Topic]target{}}
	byTopic := map[string][]share{}
	for i, round := range rounds {
		written[i].Results = make([]park.Result, len(round.Writes))
		topic, p, err := targets.of(ctx, round.Round)
		if err == nil {
			byTopic[topic.ID] = append(byTopic[topic.ID], share{round, &written[i], topic, p})
			continue
		}
		for j, w := range round.Writes {
			// A copy that went with its topic needs no tombstone.
			if w.Copy != nil || !errors.Is(err, errNoTopic) {
				written[i].Results[j] = park.Result{Failure: s.Explain(err), Unwritten: true}
			}
		}
	}
	for topicID, shares := range byTopic {
		// A change of leader during a round is common enough to be tried again at once.
		shares = s.withLeaders(ctx, shares)
		for try := 0; try < 2 && len(shares) > 0; try++ {
			if shares[0].transact == nil {
				s.send(ctx, topicID, shares)
			} else {
				s.sendInTransactions(ctx, shares)
			}
			shares = s.confirm(ctx, shares)
		}
	}
	return written
}

func (s share) log() logName { return logName{s.topic.ID, s.partition} }

func (s *Store) askAbout(ctx context.Context, shares []share) []answer {
	if len(shares) == 0 {
		return nil
	}
	partitions := make([]record.Partition, len(shares))
	for i, share := range shares {
		partitions[i] = share.partition
	}
	return s.answer(ctx, partitions)
}

// withLeaders returns the shares whose partitions' epochs are known, and fails the others.
// A write to a partition without a leader would hold up the whole round until it times out.
func (s *Store) withLeaders(ctx context.Context, shares []share) []share {
	unknown := func(share share) bool {
		_, known := s.epochs[share.log()]
		return !known
	}
	asked := slices.DeleteFunc(slices.Clone(shares), func(share share) bool { return !unknown(share) })
	for i, found := range s.askAbout(ctx, asked) {
		share := asked[i]
		extent, err := found.extent(share.topic, share.partition, share.Relied)
		if err == nil {
			s.epochs[share.log()] = extent.Log.Epoch
			continue
		}
		for j := range share.written.Results {
			share.written.Results[j] = park.Result{Failure: s.Explain(err), Unwritten: true}
		}
	}
	return slices.DeleteFunc(shares, unknown)
}

// targets finds where the rounds go, and asks Kafka about each topic once.
type targets struct {
	store *Store
	// known has the group's current topic under the zero Topic.
	known map[Topic]target
}

type target struct {
	topic Topic
	err   error
}

func (t targets) of(ctx context.Context, round park.Round) (Topic, record.Partition, error) {
	if round.Mark != nil {
		topic, p, _ := t.store.home(round.Source, round.Mark)
		switch _, err := t.writable(ctx, topic); {
		case !errors.Is(err, errNoTopic):
			return topic, p, err
		case round.Relied:
			return topic, p, park.Lost("the retry topic %s has been deleted", topic.Name)
		}
	}
	topic, err := t.writable(ctx, Topic{})
	if err != nil {
		return topic, record.Partition{}, err
	}
	return topic, topic.partitionFor(round.Source), nil
}

func (t targets) writable(ctx context.Context, topic Topic) (Topic, error) {
	found, asked := t.known[topic]
	if !asked {
		wanted := &topic
		if topic == (Topic{}) {
			wanted = nil
		}
		found.topic, found.err = t.store.writable(ctx, wanted)
		t.known[topic] = found
	}
	return found.topic, found.err
}

// send sets each write's result to what the producer says.
func (s *Store) send(ctx context.Context, topicID string, shares []share) {
	var messages []*kafka.Message
	var results []*park.Result
	bytes := 0
	flush := func() {
		for i, err := range s.parts.Client.Write(ctx, topicID, messages) {
			*results[i] = park.Result{Offset: int64(messages[i].TopicPartition.Offset)}
			if err != nil {
				refused := cluster.IsRejected(err) || errors.Is(err, cluster.ErrForbidden)
				*results[i] = park.Result{Failure: s.Explain(err), Unwritten: refused}
			}
		}
		messages, results, bytes = nil, nil, 0
	}
	for i, share := range shares {
		for j, w := range share.Writes {
			message := &kafka.Message{
				TopicPartition: kafka.TopicPartition{Topic: &share.partition.Topic, Partition: share.partition.Number},
				Key:            park.Key(s.parts.Settings.Group, w.ID),
			}
			if w.Copy != nil {
				message.Value = w.Copy.Encode(message.Key)
			}
			messages, results = append(messages, message), append(results, &share.written.Results[j])
			bytes += len(message.Key) + len(message.Value)
		}
		if bytes >= sendBytes || i == len(shares)-1 {
			flush()
		}
	}
}

var errNewLeader = errors.New("its leader changed during the write")

// confirm fails the writes that went to another log than their partition's parked records
// are in: a mark that took them in would hide the loss of those. It also fails and returns
// the shares whose leader has changed, since an unclean election may have cut their writes.
func (s *Store) confirm(ctx context.Context, shares []share) (again []share) {
	before := maps.Clone(s.epochs)
	shares = slices.DeleteFunc(shares, func(share share) bool {
		delete(s.epochs, share.log())
		return !slices.ContainsFunc(share.written.Results, func(r park.Result) bool { return r.Failure == "" })
	})
	for i, found := range s.askAbout(ctx, shares) {
		share := shares[i]
		extent, err := found.extent(share.topic, share.partition, share.Relied)
		if err == nil && share.Relied {
			if err = share.checkAboveMark(); err == nil {
				err = s.check(ctx, extent, *share.Mark)
			}
		}
		if err == nil {
			s.epochs[share.log()] = extent.Log.Epoch
		}
		if err == nil && extent.Log.Epoch != before[share.log()] {
			err, again = errNewLeader, append(again, share)
		}
		share.written.Extent = extent
		for j, result := range share.written.Results {
			if result.Failure == "" && err == nil {
				err = share.checkOffset(result.Offset)
			}
			if result.Failure == "" && err != nil {
				share.written.Results[j] = park.Result{Failure: s.Explain(err)}
			}
		}
		// A topic that seems gone is left to Verify, since a broker that has just started may say so.
		if extent != (park.Extent{}) {
			share.written.Loss, _ = errors.AsType[*park.LossError](err)
		}
	}
	return again
}

// checkAboveMark fails if a write has taken the place of a parked record's copy.
func (s share) checkAboveMark() error {
	for _, result := range s.written.Results {
		if result.Failure == "" && 0 <= result.Offset && result.Offset <= s.Mark.Last {
			return park.Displaced("%v took a write at offset %d, and had parked records up to %d", s.partition, result.Offset, s.Mark.Last)
		}
	}
	return nil
}

func (s share) checkOffset(offset int64) error {
	if log := s.written.Extent.Log; offset < log.Start || offset >= log.End {
		return fmt.Errorf("%v does not have the offset %d that was just written", s.partition, offset)
	}
	return nil
}

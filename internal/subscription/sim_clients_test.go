package subscription_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/subscription"
)

var (
	errTimedOut = kafka.NewError(kafka.ErrTimedOut, "timed out", false)
	errKilled   = kafka.NewError(kafka.ErrFatal, "the process is dead", true)
)

// networkDelay is one way over the network. Its time depends on the seed and the
// moment, never on the order of goroutines, and is so fine-grained that no two
// messages arrive together. That is what makes a seed replay.
func (p *pod) networkDelay(what string) {
	dice := rand.PCG{}
	dice.Seed(p.seed<<40^uint64(p.number)<<32^uint64(crc32.ChecksumIEEE([]byte(what))), uint64(time.Now().UnixNano()))
	n, longest := dice.Uint64(), 10*time.Millisecond
	if n>>58 == 0 {
		longest = 700 * time.Millisecond
	}
	time.Sleep(time.Duration(1 + n%uint64(longest)))
}

// call has the cluster do something between the request's way and the answer's.
func (p *pod) call(ctx context.Context, what string, do func()) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p.networkDelay(what)
	p.mu.Lock()
	switch {
	case p.dead:
		err = errKilled
	case p.fails(outage):
		err = errTimedOut
	default:
		do()
	}
	p.mu.Unlock()
	p.networkDelay(what)
	return err
}

// admin is the model of cluster.Admin.
type admin struct{ *pod }

func (a admin) ClusterID(ctx context.Context) (string, error) {
	return clusterID, a.call(ctx, "cluster id", func() {})
}

func (a admin) Topics(ctx context.Context, names []string) (topics map[string]cluster.Topic, err error) {
	name := names[0]
	err = a.call(ctx, name, func() {
		topics = map[string]cluster.Topic{name: {ID: a.topicID, Partitions: len(a.partitions) + a.unassigned}}
		if name == checkpointTopic {
			topics[name] = cluster.Topic{ID: name, Partitions: 1}
		}
		if name == retryTopic {
			topics[name] = a.describeRetryTopic()
		}
	})
	return topics, err
}

func (a admin) Selected(ctx context.Context, s cluster.Selection) (map[string]cluster.Topic, error) {
	return a.Topics(ctx, s.Literals())
}

func (admin) TopicNames(context.Context) ([]string, error) { return []string{topic}, nil }

func (a admin) TopicConfig(ctx context.Context, _ string) (map[string]string, error) {
	return map[string]string{"cleanup.policy": "compact"}, a.call(ctx, "settings", func() { a.settingsAsked++ })
}

func (admin) BrokerConfig(context.Context, int32) (map[string]string, error) { return nil, nil }

func (a admin) Create(ctx context.Context, spec cluster.TopicSpec, _ bool) error {
	return a.call(ctx, "create", func() { a.createRetryTopic(spec.Partitions) })
}

// Logs leaves out the partitions whose leader does not answer, as OffsetsAt does.
func (a admin) Logs(ctx context.Context, ids []record.Partition) (map[record.Partition]record.Log, error) {
	logs := map[record.Partition]record.Log{}
	err := a.call(ctx, "log of "+ids[0].Topic, func() {
		for _, id := range ids {
			if id.Topic == checkpointTopic {
				logs[id] = record.Log{End: int64(len(a.checkpoints))}
			} else if log := a.retryLog(id.Number); id.Topic == retryTopic && log != nil {
				logs[id] = log.extent()
			} else if p := a.answering(id); p != nil {
				logs[id] = p.log.extent()
			}
		}
	})
	return logs, err
}

func (a admin) OffsetsAt(ctx context.Context, times map[record.Partition]int64) (map[record.Partition]int64, error) {
	offsets := map[record.Partition]int64{}
	if len(times) == 0 {
		return offsets, nil
	}
	err := a.call(ctx, "offset at", func() {
		for id, millis := range times {
			if p := a.answering(id); p != nil {
				offsets[id] = p.log.offsetAt(millis)
			}
		}
	})
	return offsets, err
}

// answering finds a partition that can be assigned and whose leader answers.
func (w *world) answering(id record.Partition) *partition {
	for _, p := range w.partitions {
		if p.id == id && p.ownFault != leaderSilent {
			return p
		}
	}
	return nil
}

func (a admin) Commits(ctx context.Context, ids []record.Partition) (map[record.Partition]record.Commit, error) {
	commits := map[record.Partition]record.Commit{}
	var refusal error
	err := a.call(ctx, "commits", func() {
		if slices.ContainsFunc(ids, a.isUnstable) {
			refusal = kafka.NewError(kafka.ErrUnstableOffsetCommit, "a transaction is open", false)
			return
		}
		for _, p := range a.partitions {
			if p.commit != nil && slices.Contains(ids, p.id) {
				commits[p.id] = *p.commit
			}
		}
	})
	return commits, cmp.Or(err, refusal)
}

func (a admin) Reader() subscription.Reader              { return reader(a) }
func (a admin) LetterSink() deadletter.Sink              { return letterWriter(a) }
func (a admin) CheckpointClient() checkpoint.TopicClient { return checkpointClient(a) }

// letterWriter is the model of deadletter.Writer.
type letterWriter struct{ *pod }

func (l letterWriter) Write(ctx context.Context, letters []deadletter.Letter) []string {
	failure := "it cannot be written"
	var refused []int
	_ = l.call(ctx, "letters", func() {
		if l.fails(lettersFail) {
			return
		}
		failure = ""
		for i, letter := range letters {
			e := l.entryOf(letter.Record)
			if key := e.partition.keyWithoutLetter; key != "" && key == string(letter.Record.Key) {
				refused = append(refused, i)
				continue
			}
			e.done, e.lettered = true, true
			if l.exactlyOnce() && e.results > 0 && l.owns(e.partition) && !e.partition.rewound && !l.retriesDamaged && !l.everExpired {
				e.partition.violate("%v has a skip's dead letter after its result", e)
			}
			if !e.partition.everSkipped {
				l.checkOutsideTransaction("a dead letter")
			}
			e.partition.note("%v dead-letters %v", l.pod, e)
		}
	})
	failures := slices.Repeat([]string{failure}, len(letters))
	for _, i := range refused {
		failures[i] = "it is refused"
	}
	return failures
}

func (letterWriter) Close() {}

// checkpointClient is the model of the checkpoint topic's producer and consumer.
type checkpointClient struct{ *pod }

func (c checkpointClient) Write(ctx context.Context, messages []*kafka.Message) []error {
	var refusal error
	if err := c.call(ctx, "checkpoints", func() {
		if c.fails(checkpointsFail) {
			refusal = fmt.Errorf("%w to write", cluster.ErrForbidden)
			return
		}
		for _, message := range messages {
			c.store(*message)
		}
	}); err != nil {
		refusal = err
	}
	return slices.Repeat([]error{refusal}, len(messages))
}

func (c checkpointClient) store(message kafka.Message) {
	message.TopicPartition.Offset = kafka.Offset(len(c.checkpoints))
	c.checkpoints = append(c.checkpoints, &message)
	close(c.checkpointsGrew)
	c.checkpointsGrew = make(chan struct{})
	switch kind, _, _ := strings.Cut(string(message.Key), "/"); {
	case kind == "reset":
		for _, p := range c.partitions {
			if strings.HasSuffix(string(message.Key), "/"+p.id.String()) {
				p.resetStored = p.resetOrdered
				p.note("the reset %s is stored", p.resetStored)
			}
		}
	case kind == "checkpoint" && message.Value != nil:
		c.note("%v writes %s", c.pod, message.Key)
	}
}

func (c checkpointClient) Follow() (checkpoint.Follower, error) { return &follower{pod: c.pod}, nil }

func (checkpointClient) Features(context.Context) (cluster.Features, error) {
	return cluster.Features{}, nil
}

func (checkpointClient) Close() {}

type follower struct {
	*pod
	next    int
	toldEnd bool
}

func (f *follower) Next(ctx context.Context) kafka.Event {
	for {
		f.mu.Lock()
		messages, grew := f.checkpoints, f.checkpointsGrew
		f.mu.Unlock()
		switch {
		case f.next < len(messages):
			f.networkDelay("follow")
			f.next++
			return messages[f.next-1]
		case !f.toldEnd:
			f.networkDelay("follow")
			f.toldEnd = true
			return kafka.PartitionEOF{Offset: kafka.Offset(f.next)}
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return nil
		}
	}
}

func (*follower) Close() {}

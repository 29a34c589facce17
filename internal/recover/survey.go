package recover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// maxProbes limits how many partitions are asked about an epoch at once.
const maxProbes = 64

var errNoLeader = errors.New("its leader does not answer")

// survey finds the ids and the log of each partition, or why it could not. It
// reads the ids before and after the logs, so that both are of one topic.
func (l *Locator) survey(ctx context.Context, partitions []record.Partition) (map[record.Partition]*Evidence, map[record.Partition]error) {
	evidence, failures := map[record.Partition]*Evidence{}, map[record.Partition]error{}
	if len(partitions) == 0 {
		return evidence, failures
	}
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Topic
	}
	var before, after map[string]cluster.Topic
	var logs map[record.Partition]cluster.Log
	var clusterID string
	var group errgroup.Group
	group.Go(func() (err error) {
		clusterID, err = l.admin.ClusterID(ctx)
		return err
	})
	// The time is from before the logs, so no record past their ends is older.
	now := time.Now()
	group.Go(func() (err error) {
		if before, err = l.admin.Topics(ctx, names); err != nil {
			return err
		}
		if logs, err = l.admin.Logs(ctx, partitions); err != nil {
			return err
		}
		after, err = l.admin.Topics(ctx, names)
		return err
	})
	surveyErr := group.Wait()
	for _, p := range partitions {
		log, answered := logs[p]
		switch err := cmp.Or(surveyErr, before[p.Topic].Err, after[p.Topic].Err); {
		case err != nil:
			failures[p] = fmt.Errorf("%s: %w", p, err)
		case before[p.Topic].ID != after[p.Topic].ID:
			failures[p] = fmt.Errorf("%s: the topic is being recreated", p)
		case int(p.Number) >= after[p.Topic].Partitions:
			failures[p] = fmt.Errorf("%s: the topic has only %d partitions", p, after[p.Topic].Partitions)
		case !answered:
			failures[p] = fmt.Errorf("%s: %w", p, errNoLeader)
		default:
			evidence[p] = &Evidence{
				Partition: p, Now: now, Log: log, Identity: Identity{TopicID: after[p.Topic].ID, ClusterID: clusterID},
				EpochEnds: map[int32]EpochEnd{}, OffsetsAt: map[int64]int64{},
			}
		}
	}
	return evidence, failures
}

// forEach surveys the partitions and decides each. It fails if any does.
func (l *Locator) forEach(ctx context.Context, partitions []record.Partition, decide func(Evidence) error) error {
	evidence, failures := l.survey(ctx, partitions)
	maps.Copy(failures, l.answering(ctx, evidence, decide))
	for _, p := range partitions {
		if failures[p] != nil {
			return failures[p]
		}
	}
	return nil
}

// answering calls decide for each partition, and again after each round of the
// questions that it asks. It returns the errors that remain.
func (l *Locator) answering(ctx context.Context, evidence map[record.Partition]*Evidence, decide func(Evidence) error) map[record.Partition]error {
	failures := map[record.Partition]error{}
	for open := maps.Clone(evidence); len(open) > 0; {
		epochs, times := map[record.Partition]int32{}, map[record.Partition]int64{}
		for p, e := range open {
			err := decide(*e)
			if epoch, ok := errors.AsType[epochNeededError](err); ok {
				epochs[p] = int32(epoch)
			} else if millis, ok := errors.AsType[timeNeededError](err); ok {
				times[p] = int64(millis)
			} else if delete(open, p); err != nil {
				failures[p] = err
			}
		}
		l.askEpochs(ctx, open, epochs, failures)
		l.askTimes(ctx, open, times, failures)
		maps.DeleteFunc(open, func(p record.Partition, _ *Evidence) bool { return failures[p] != nil })
	}
	return failures
}

func (l *Locator) askEpochs(ctx context.Context, evidence map[record.Partition]*Evidence, epochs map[record.Partition]int32, failures map[record.Partition]error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(maxProbes)
	for p, epoch := range epochs {
		group.Go(func() error {
			end, endEpoch, err := l.epochEnd(ctx, p, epoch, evidence[p].Log.End)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[p] = fmt.Errorf("%s: ask where leader epoch %d ended: %w", p, epoch, err)
			}
			evidence[p].EpochEnds[epoch] = EpochEnd{Offset: end, Epoch: endEpoch}
			return nil
		})
	}
	_ = group.Wait()
}

func (l *Locator) askTimes(ctx context.Context, evidence map[record.Partition]*Evidence, times map[record.Partition]int64, failures map[record.Partition]error) {
	offsets, err := l.admin.OffsetsAt(ctx, times)
	for p, millis := range times {
		if offset, answered := offsets[p]; answered {
			evidence[p].OffsetsAt[millis] = offset
		} else {
			failures[p] = fmt.Errorf("%s: find the offset at %s: %w", p, formatTime(millis), cmp.Or(err, errNoLeader))
		}
	}
}

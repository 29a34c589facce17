package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// MeasureInterval is how often MeasureLogs is to be called.
	MeasureInterval = 3 * time.Second
	measureTimeout  = 4 * time.Second
	// stallAfter is how long a partition may get none of the records that its log has.
	stallAfter = 30 * time.Second
	// quietValidity is how long the measurement of a quiet partition among many is left
	// as it is. Measuring those would be most of what an idle sidecar costs.
	quietValidity = 5 * MeasureInterval / 2
)

// LogsFunc is cluster.Admin.Logs.
type LogsFunc func(context.Context, []record.Partition) (map[record.Partition]record.Log, error)

// MeasureLogs tells the workers where their logs start and end, which keeps lag true
// for partitions that are not being fetched. It makes a problem of each that has
// stalled without an error.
func MeasureLogs(ctx context.Context, workers []*Worker, logsOf LogsFunc, problems *problem.List) {
	if len(workers) == 0 {
		return
	}
	due := workers
	// A partition that has suspended its fetching goes by the measurements alone.
	if len(workers) >= manyPartitions && !workers[0].parts.Slots.Contended() {
		due = slices.DeleteFunc(slices.Clone(workers), (*Worker).quietAndMeasured)
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	logs, _ := logsOf(ctx, Partitions(due)) // Those that are left out soon show as unknown.
	stalled := map[string]string{}
	for _, w := range due {
		log, measured := logs[w.partition]
		if why := w.measure(log, measured); why != "" {
			stalled[w.partition.String()] = why
		}
	}
	problems.Replace(problem.Stall, stalled)
}

// quietAndMeasured tells whether a recent measurement found the log's end where the lane still
// is. Without a topic id, each measurement also serves to notice a recreated topic.
func (w *Worker) quietAndMeasured() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lane != nil && w.position.TopicID != "" && time.Since(w.measuredAt) < quietValidity && w.lane.Next() == w.log.End
}

// Partitions lists those that the workers read.
func Partitions(workers []*Worker) []record.Partition {
	partitions := make([]record.Partition, len(workers))
	for i, w := range workers {
		partitions[i] = w.partition
	}
	return partitions
}

// measure says why the partition is stalled, if it is so without any error.
func (w *Worker) measure(log record.Log, measured bool) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if measured {
		w.noteLog(log)
		// The end that a fetch meets may be that of a follower or a new leader that lags.
		if w.lane != nil && w.lane.Parked() != nil && w.lane.Next() >= log.Latest(w.parts.ReadCommitted) {
			w.lane.Parked().ReadToEnd()
		}
	}
	if w.lane == nil || w.reason != "" {
		return ""
	}
	if now.Sub(w.measuredAt) > stallAfter {
		return fmt.Sprintf("the leader of %v does not answer; check that the partition is online", w.partition)
	}
	status := w.lane.Status()
	next := status.Next
	empty := status.State == dispatch.Idle && next < w.log.Latest(w.parts.ReadCommitted) && !w.awaitsSlot.Load()
	if !empty || next != w.emptyAt || w.emptySince.IsZero() {
		w.emptyAt, w.emptySince = next, now
	}
	if now.Sub(w.emptySince) < stallAfter {
		return ""
	}
	return fmt.Sprintf("fetching %v yields nothing at offset %d although its log has more; "+
		"if a batch there is larger than -X receive.message.max.bytes, raise that", w.partition, next)
}

// noteLog takes a measurement, with the mutex held.
func (w *Worker) noteLog(log record.Log) {
	withoutID := w.position != nil && w.position.TopicID == ""
	if withoutID && w.parts.SeenLogs.Replaced(w.partition, log.Epoch, w.position.Generation) {
		w.parts.Log.Warn("a topic has been recreated; reconnecting", "topic", w.partition.Topic, "partition", w.partition.Number)
		w.parts.Reconnect()
	}
	w.log, w.measuredAt = log, time.Now()
}

func (w *Worker) lastLog() record.Log {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log
}

// seenToEndAt tells whether a recent measurement found nothing from the offset on.
func (w *Worker) seenToEndAt(offset int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.measuredAt) <= 2*MeasureInterval && w.log.Latest(w.parts.ReadCommitted) <= offset
}

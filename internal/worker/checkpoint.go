package worker

import (
	"context"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

const checkpointInterval = 5 * time.Second

type checkpointRequest struct {
	worker *worker
	final  bool
}

func (c *connection) keepCheckpointing(ctx context.Context) {
	for c.settings.CheckpointTopic != "" && sleep(ctx, checkpointInterval, nil) {
		var requests []checkpointRequest
		for _, w := range c.roster.all() {
			requests = append(requests, checkpointRequest{worker: w})
		}
		r, _ := c.checkpoints.post(requests...)
		_ = r.wait(ctx)
	}
}

// writeCheckpoints copies confirmed commits. A final one is a worker's last.
func (c *connection) writeCheckpoints(ctx context.Context, requests []checkpointRequest) []error {
	if c.settings.CheckpointTopic == "" {
		return make([]error, len(requests))
	}
	final := map[*worker]bool{}
	for _, request := range requests {
		final[request.worker] = final[request.worker] || request.final
	}
	var checkpoints []recovery.Checkpoint
	var writers []*worker
	for w := range final {
		if checkpoint, ok := w.checkpoint(final[w]); ok {
			checkpoints, writers = append(checkpoints, checkpoint), append(writers, w)
		}
	}
	err := c.store.Write(ctx, checkpoints)
	if err == nil {
		for _, w := range writers {
			w.noteCheckpoint()
		}
	} else if ctx.Err() == nil && c.store.Problem() == "" {
		c.log.Warn("checkpoints could not be written", "error", connect.Explain(err))
	}
	return slices.Repeat([]error{err}, len(requests))
}

func (w *worker) checkpoint(final bool) (recovery.Checkpoint, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.committed == nil || w.released.Load() {
		return recovery.Checkpoint{}, false
	}
	if final {
		w.released.Store(true)
	}
	return recovery.Checkpoint{Partition: w.partition, Position: *w.committed, Term: w.term, Final: final}, true
}

func (w *worker) noteCheckpoint() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkpointedAt = time.Now()
}

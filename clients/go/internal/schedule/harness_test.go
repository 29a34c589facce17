package schedule

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const (
	ackDeadline    = 30 * time.Second
	handlerTimeout = time.Hour
	stopTimeout    = 20 * time.Second
)

type ordering bool

const (
	partitionOrder ordering = true
	noOrder        ordering = false
)

// harness drives a scheduler on a clock of its own, and runs its jobs one record at a time.
type harness struct {
	*Scheduler
	t        *testing.T
	ordering ordering
	now      time.Time
	// lastID is that of the last verdict which asked for a result.
	lastID uint64
}

func newHarness(t *testing.T, o ordering, concurrency int) *harness {
	h := &harness{t: t, ordering: o, now: time.Unix(1e9, 0), Scheduler: New(t.Context(), Settings{
		Concurrency: concurrency, HandlerTimeout: handlerTimeout, StopTimeout: stopTimeout, Log: slog.New(slog.DiscardHandler),
	})}
	h.connect()
	return h
}

func (h *harness) connect() {
	heartbeat := &wire.Heartbeat{AckDeadline: ackDeadline}
	if h.ordering == partitionOrder {
		heartbeat.MaxOpenBatches = 4
	}
	h.Receive(&wire.Response{Heartbeat: heartbeat})
	h.extendedAt = h.now
}

// newBatch has a record for each offset. In batch "a", the ack id of offset 3 is "a.3".
func (h *harness) newBatch(id string, partition int32, offsets ...int64) *wire.Batch {
	b := &wire.Batch{Topic: "orders", Partition: partition, AckID: id}
	if h.ordering == partitionOrder {
		b.Lane = "live"
	}
	for _, offset := range offsets {
		record := protowire.AppendString(protowire.AppendTag(nil, 2, protowire.BytesType), fmt.Sprint(id, ".", offset))
		b.Records = append(b.Records, protowire.AppendVarint(protowire.AppendTag(record, 3, protowire.VarintType), uint64(offset)))
	}
	return b
}

func (h *harness) deliver(id string, partition int32, offsets ...int64) {
	h.Receive(&wire.Response{Batch: h.newBatch(id, partition, offsets...)})
}

func (h *harness) follow(id string, partition int32, offsets ...int64) {
	b := h.newBatch(id, partition, offsets...)
	b.Follows = true
	h.Receive(&wire.Response{Batch: b})
}

func notice(partition int32) *wire.Notice {
	return &wire.Notice{Partitions: []wire.Partition{{Topic: "orders", Partition: partition}}}
}

// begin returns the next job, which must have the records with these ack ids.
func (h *harness) begin(want string) *Job {
	h.t.Helper()
	job := h.Begin(h.now)
	if job == nil {
		h.t.Fatalf("no job began, want %q", want)
	}
	var ids []string
	for _, record := range job.Pending() {
		ids = append(ids, record.AckID())
	}
	if got := strings.Join(ids, " "); got != want {
		h.t.Fatalf("began %q, want %q", got, want)
	}
	return job
}

func (h *harness) wantNoJob() {
	h.t.Helper()
	if job := h.Begin(h.now); job != nil {
		h.t.Fatalf("a job began: %v", job.logAttrs())
	}
}

// succeed runs the job for as long as it has records, and finishes it.
func (h *harness) succeed(job *Job, outputs ...wire.Output) {
	for len(job.Pending()) > 0 {
		job.Succeed(outputs)
	}
	h.Finish(job, h.now)
}

func (h *harness) fail(job *Job, failure Failure) {
	job.Fail(&failure)
	h.Finish(job, h.now)
}

func (h *harness) tick(after time.Duration) {
	h.t.Helper()
	if !h.NeedsTicks() {
		h.t.Fatal("the scheduler has asked for no tick")
	}
	h.now = h.now.Add(after)
	h.Tick(h.now)
}

// tickTwice is the longest that anything waits for ticks.
func (h *harness) tickTwice() {
	h.t.Helper()
	h.tick(TickInterval)
	h.tick(TickInterval)
}

var verbNames = map[wire.Verb]string{
	wire.Ack: "ack", wire.AckAndPublish: "publish", wire.Nack: "nack", wire.Reject: "reject", wire.Extend: "extend", wire.Release: "release",
}

// wantSent takes all that is to be sent. A verdict is written as "ack a.1 a.2".
func (h *harness) wantSent(want ...string) (sent []wire.Verdict) {
	h.t.Helper()
	var got []string
	for v := h.NextVerdict(); v != nil; v = h.NextVerdict() {
		sent, got = append(sent, *v), append(got, verbNames[v.Verb]+" "+strings.Join(v.AckIDs, " "))
		h.lastID = max(h.lastID, v.ID)
		h.Sent()
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("sent %q, want %q", got, want)
	}
	return sent
}

// answer gives the result of the last verdict that asked for one.
func (h *harness) answer(code codes.Code, notAccepted ...wire.Cause) {
	h.Receive(&wire.Response{Result: &wire.Result{VerdictID: h.lastID, Code: code, NotAccepted: notAccepted}})
}

package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/commit"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// slowEnd is the time after which librdkafka may have sent offsets, a commit or an abort twice.
	slowEnd = 2 * time.Second
	// failingFor is how long a producer's writes may fail before another is tried.
	failingFor = 30 * time.Second
	// abortLogInterval is the least time between two lines about aborts.
	abortLogInterval = 10 * time.Second
)

// Member is a fetch.Member.
type Member interface {
	// GroupMetadata is what Kafka fences a transaction by.
	GroupMetadata() (*kafka.ConsumerGroupMetadata, error)
}

// TransactorParts is what a Transactor is handed.
type TransactorParts struct {
	RoundParts
	ID      string
	Timeout time.Duration
	Member  Member
	// Fixed says that the partitions are fixed, so that only the transactional id fences.
	Fixed bool
	// Abandon gives all partitions up without a commit, and ends the Kafka clients: for good
	// with an error, and without one to start again from what Kafka has stored.
	Abandon func(error)
}

// Transactor makes each commit a transaction that also holds the outputs of its acks. It is
// a commit.Transactions, and serves one set of Kafka clients.
//
// Until its commit is sent, a transaction that fails has written nothing, and its outputs go
// again in the next. From then on any failure leaves the outcome unknown. The partitions are
// then given up, and found again in Kafka once that has ended the transaction.
type Transactor struct {
	parts TransactorParts

	// using is held by the goroutine that uses the rest. It is a channel because waiting for
	// a mutex would stop the simulation's clock.
	using    chan struct{}
	producer TransactionalProducer
	ready    bool
	// renew says that the producer must be replaced before the next transaction.
	renew bool
	// failingSince is when writes to failingTopic began to fail, or zero.
	failingSince time.Time
	failingTopic string
	// lastCommits are those of the last transaction that had any.
	lastCommits []fetch.Commit
	abandoned   bool
	// abortLoggedAt keeps transactions that fail in a row from filling the log.
	abortLoggedAt time.Time
}

// NewTransactor connects to nothing. The caller must close it.
func NewTransactor(parts TransactorParts) *Transactor {
	return &Transactor{parts: parts, using: make(chan struct{}, 1)}
}

// Check fails, with the cause and the fix, unless the cluster lets this sidecar make transactions.
// One with fixed partitions may be drained or on standby, and must not fence the one that is not.
func (t *Transactor) Check(ctx context.Context) error {
	if t.parts.Fixed {
		return CheckTransactions(ctx, t.parts.Producers, t.parts.ID)
	}
	return t.Fence(ctx)
}

// Fence ends the open transaction of any earlier producer with this id, and lets that make no
// other. It must come before a position is read, and does nothing the second time.
func (t *Transactor) Fence(ctx context.Context) error {
	select {
	case t.using <- struct{}{}:
		defer func() { <-t.using }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.ready {
		return nil
	}
	return t.open(ctx)
}

// open goes on with a producer whose start has only timed out.
func (t *Transactor) open(ctx context.Context) (err error) {
	if t.abandoned {
		return commit.ErrReleased
	}
	if t.producer == nil {
		if t.producer, err = t.parts.Producers.NewTransactional(t.parts.ID); err != nil {
			return err
		}
	}
	err = initialize(ctx, t.producer, t.parts.ID)
	if t.ready = err == nil; t.producer.Fatal() != nil {
		t.closeProducer()
	}
	return err
}

func (t *Transactor) closeProducer() {
	if t.producer != nil {
		t.producer.Close()
	}
	t.producer, t.ready, t.renew, t.failingSince = nil, false, false, time.Time{}
}

// Close must follow the end of every other call.
func (t *Transactor) Close() { t.closeProducer() }

// Begin reads the group's metadata before the committer looks at any partition. One that is
// still ours afterwards was ours in that generation, and in a later one Kafka refuses the commit.
func (t *Transactor) Begin() commit.Transaction {
	tx := t.begin()
	tx.round, _ = t.parts.Outbox.TakeOutputs()
	return tx
}

// BeginWithoutOutputs leaves the outbox alone.
func (t *Transactor) BeginWithoutOutputs() commit.Transaction { return t.begin() }

func (t *Transactor) begin() *transaction {
	tx := &transaction{transactor: t}
	tx.group, tx.noGroup = t.parts.Member.GroupMetadata()
	return tx
}

// transaction is a commit.Transaction. Its round is nil when it has no outputs, or has ended.
type transaction struct {
	transactor *Transactor
	group      *kafka.ConsumerGroupMetadata
	noGroup    error
	round      *dispatch.OutputRound
}

func (tx *transaction) HasOutputs() bool { return tx.round != nil && len(tx.round.Writes) > 0 }

func (tx *transaction) Partitions() []record.Partition {
	if tx.round == nil {
		return nil
	}
	return tx.round.Partitions()
}

func (tx *transaction) Exclude(p record.Partition, offsets []record.Range) bool {
	return tx.round != nil && tx.round.Exclude(p, offsets)
}

func (tx *transaction) ExcludePartition(p record.Partition) bool {
	return tx.round != nil && tx.round.ExcludePartition(p)
}

func (tx *transaction) End() {
	if tx.round != nil {
		tx.round.Finish()
		tx.round = nil
	}
}

func (tx *transaction) Store(ctx context.Context, entries []commit.Entry) error {
	defer tx.End()
	t := tx.transactor
	t.using <- struct{}{}
	defer func() { <-t.using }()
	if len(entries) > 0 && tx.noGroup != nil {
		if errors.Is(tx.noGroup, fetch.ErrRejoined) {
			t.abandon("the group has dropped this member without notice", tx.noGroup)
		}
		return tx.noGroup
	}
	if err := t.prepare(ctx, tx.group); err != nil {
		return err
	}
	f, writable := &flatRound{}, true
	if tx.round != nil {
		f, writable = t.parts.flatten(ctx, tx.round)
	}
	err := errors.New(f.firstFailure())
	if writable {
		err = t.transact(ctx, f, commit.Commits(entries), tx.group)
		t.parts.Counts.countTransaction(err)
	}
	if err != nil {
		f.rollBack()
	}
	t.parts.report(f)
	return err
}

// prepare leaves a producer that can begin a transaction.
func (t *Transactor) prepare(ctx context.Context, group *kafka.ConsumerGroupMetadata) error {
	switch {
	case t.abandoned:
		return commit.ErrReleased
	case t.ready && !t.renew && !t.producer.Outdated():
		return nil
	case t.ready && t.parts.Fixed:
		t.renewFixed(ctx, group)
		return commit.ErrReleased
	case t.ready:
		t.closeProducer()
	}
	return t.open(ctx)
}

// renewFixed replaces the producer of fixed partitions. A new one would fence a sidecar that has
// taken them over, and know nothing of its work. So the old one first shows whether there is such
// a sidecar, and the new one starts from what Kafka has stored.
func (t *Transactor) renewFixed(ctx context.Context, group *kafka.ConsumerGroupMetadata) {
	ctx, cancel := context.WithTimeout(ctx, t.parts.Timeout/2)
	defer cancel()
	var err error
	if len(t.lastCommits) > 0 && t.producer.Begin() == nil {
		err = t.producer.SendOffsets(ctx, t.lastCommits, group) // The next producer aborts this.
	}
	if !t.endIfFenced(err) {
		t.abandon("the transactional producer must be replaced", nil)
	}
}

func (t *Transactor) transact(ctx context.Context, f *flatRound, commits []fetch.Commit, group *kafka.ConsumerGroupMetadata) error {
	if err := t.write(ctx, f, commits, group); err != nil {
		t.noteFailing(f)
		t.abort(ctx, err)
		return err
	}
	// By then the broker has ended the transaction, one way or the other.
	ending, cancel := context.WithTimeout(ctx, 2*t.parts.Timeout)
	defer cancel()
	began := time.Now()
	if err := t.producer.Commit(ending); err != nil {
		if !t.endIfFenced(err) {
			t.abandon("a transaction may or may not be committed", err)
		}
		return err
	}
	// A copy of the request that is still on its way would end the next transaction halfway
	// (KAFKA-17754). The epoch of a new producer fences it.
	t.renew = t.renew || time.Since(began) > slowEnd
	if slices.ContainsFunc(f.records, func(o record.Output) bool { return o.Topic == t.failingTopic }) {
		t.failingSince = time.Time{}
	}
	if len(commits) > 0 {
		t.lastCommits = commits
	}
	return nil
}

// write does all but the commit. It leaves a quarter of the transaction's time for that, or for the abort.
func (t *Transactor) write(ctx context.Context, f *flatRound, commits []fetch.Commit, group *kafka.ConsumerGroupMetadata) error {
	ctx, cancel := context.WithTimeout(ctx, t.parts.Timeout*3/4)
	defer cancel()
	if err := t.producer.Begin(); err != nil {
		return err
	}
	if len(f.records) > 0 {
		f.results = t.producer.Write(ctx, f.records)
	}
	switch fatal := t.producer.Fatal(); {
	case fatal != nil:
		clear(f.results) // The fault is no topic's.
		return fatal
	case !f.allWritten():
		return fmt.Errorf("a record of the transaction was not written: %s", cmp.Or(f.firstFailure(), "the transaction had failed, or its batches were too large for a topic"))
	case len(commits) == 0:
		return nil
	}
	// A copy of the request that is still on its way would put these offsets in a later transaction.
	began := time.Now()
	err := t.producer.SendOffsets(ctx, commits, group)
	t.renew = time.Since(began) > slowEnd
	return err
}

// noteFailing takes a transaction that was not written. Only a time-out may be the producer's fault.
func (t *Transactor) noteFailing(f *flatRound) {
	i := slices.IndexFunc(f.results, func(r delivery.WriteResult) bool { return r.Outcome == delivery.Unconfirmed })
	if i >= 0 && t.failingSince.IsZero() {
		t.failingSince, t.failingTopic = time.Now(), f.records[i].Topic
	}
}

// abort ends a transaction whose commit was never sent. Should that fail, the next producer ends it.
func (t *Transactor) abort(ctx context.Context, cause error) {
	ctx, cancel := context.WithTimeout(ctx, t.parts.Timeout/2)
	defer cancel()
	began := time.Now()
	if began.Sub(t.abortLoggedAt) >= abortLogInterval {
		t.abortLoggedAt = began
		t.parts.Log.Info("aborting a transaction", "reason", connect.Explain(cause))
	}
	err := t.producer.Abort(ctx)
	if t.endIfFenced(errors.Join(cause, err)) {
		return
	}
	// A producer remembers the leader epochs of a deleted topic for ever.
	stuck := !t.failingSince.IsZero() && time.Since(t.failingSince) > failingFor
	t.renew = t.renew || err != nil || stuck || time.Since(began) > slowEnd
}

// endIfFenced ends the subscription if another producer has taken the id of fixed partitions.
// A member's id is its pod's alone, so there only the broker's time-out can have fenced it.
func (t *Transactor) endIfFenced(err error) bool {
	if !t.parts.Fixed || t.producer == nil || !isFenced(err) && !isFenced(t.producer.Fatal()) {
		return false
	}
	t.abandoned = true
	t.parts.Abandon(fmt.Errorf("the transactional id %s was fenced: another sidecar has started with the same group, topics and --partitions, "+
		"or a transaction took longer than -X transaction.timeout.ms=%d; run one sidecar for these partitions", t.parts.ID, t.parts.Timeout.Milliseconds()))
	return true
}

func isFenced(err error) bool {
	return fetch.HasCode(err, kafka.ErrFenced, kafka.ErrProducerFenced, kafka.ErrInvalidProducerEpoch)
}

func (t *Transactor) abandon(why string, err error) {
	if !t.abandoned {
		t.abandoned = true
		t.parts.Log.Warn("starting again from what Kafka has stored", "reason", why, "error", connect.Explain(err))
		t.parts.Abandon(nil)
	}
}

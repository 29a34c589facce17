package publish

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// TransactionalProducer is a Producer that writes in transactions. One goroutine uses it.
// Each call goes on until it works, proves hopeless or its context ends.
type TransactionalProducer interface {
	Producer
	// Init fences earlier producers with this id, and ends their open transaction.
	Init(context.Context) error
	Begin() error
	// SendOffsets, Commit and Abort need a context with a deadline, and may not see it cancelled.
	SendOffsets(context.Context, []fetch.Commit, *kafka.ConsumerGroupMetadata) error
	Commit(context.Context) error
	Abort(context.Context) error
	// Fatal is why no further call can work, or nil.
	Fatal() error
}

func (ps *kafkaProducers) NewTransactional(id string) (TransactionalProducer, error) {
	millis := int(ps.transactionTimeout.Milliseconds())
	p, err := ps.open(connect.Properties{
		Defaults: kafka.ConfigMap{"linger.ms": 2},
		Fixed: kafka.ConfigMap{
			"transactional.id": id, "transaction.timeout.ms": millis,
			// A write that hangs must leave time to abort. The broker's own abort would fence the producer.
			"message.timeout.ms": millis / 2, "socket.timeout.ms": millis / 2,
			"enable.gapless.guarantee": false,
		},
	}, true)
	if err != nil {
		return nil, err
	}
	return &transactionalProducer{kafkaProducer: p}, nil
}

type transactionalProducer struct {
	*kafkaProducer
	// Until apartUntil the topics are written one after another, to tell which is forbidden.
	apartUntil time.Time
}

// Write names a topic that the login may not write to. librdkafka drops all of a transaction's
// records for one, and gives none of them the cause.
func (p *transactionalProducer) Write(ctx context.Context, outputs []record.Output) []delivery.WriteResult {
	if time.Now().After(p.apartUntil) {
		return p.writeTogether(ctx, outputs)
	}
	places := map[string][]int{}
	for i := range outputs {
		places[outputs[i].Topic] = append(places[outputs[i].Topic], i)
	}
	results := make([]delivery.WriteResult, len(outputs))
	for _, topic := range slices.Sorted(maps.Keys(places)) {
		var ofTopic []record.Output
		for _, i := range places[topic] {
			ofTopic = append(ofTopic, outputs[i])
		}
		failed := false
		for n, result := range p.writeTogether(ctx, ofTopic) {
			results[places[topic][n]], failed = result, failed || result.Outcome != delivery.Written
		}
		if failed {
			break
		}
	}
	return results
}

func (p *transactionalProducer) writeTogether(ctx context.Context, outputs []record.Output) []delivery.WriteResult {
	const apartFor = time.Minute
	results := p.kafkaProducer.Write(ctx, outputs)
	if !slices.ContainsFunc(results, func(r delivery.WriteResult) bool { return r.Outcome == delivery.NotTried }) {
		return results
	}
	// Within a transaction this changes nothing, and returns why that must be aborted.
	cause := p.client.BeginTransaction()
	if !fetch.HasCode(cause, kafka.ErrTopicAuthorizationFailed) {
		return results
	}
	p.apartUntil = time.Now().Add(apartFor)
	topic := outputs[0].Topic
	if slices.ContainsFunc(outputs, func(o record.Output) bool { return o.Topic != topic }) {
		return results
	}
	for i := range results {
		results[i].Outcome, results[i].Reason = delivery.TopicUnavailable, explainUnusable(topic, cause)
	}
	return results
}

// Init makes short calls, so that it sees its context end. librdkafka goes on meanwhile, and
// keeps the result for the next.
func (p *transactionalProducer) Init(ctx context.Context) error {
	const callTimeout = 500 * time.Millisecond
	for {
		began := time.Now()
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		err := p.client.InitTransactions(limited)
		cancel()
		// An error that comes at once must not make a busy loop.
		if !isRetriable(err) || !wake.Sleep(ctx, callTimeout/5-time.Since(began), nil) {
			return err
		}
	}
}

func (p *transactionalProducer) Begin() error { return p.client.BeginTransaction() }

func (p *transactionalProducer) SendOffsets(ctx context.Context, commits []fetch.Commit, group *kafka.ConsumerGroupMetadata) error {
	return untilDeadline(ctx, func(ctx context.Context) error {
		return p.client.SendOffsetsToTransaction(ctx, fetch.Offsets(commits), group)
	})
}

func (p *transactionalProducer) Commit(ctx context.Context) error {
	return untilDeadline(ctx, p.client.CommitTransaction)
}

func (p *transactionalProducer) Abort(ctx context.Context) error {
	return untilDeadline(ctx, p.client.AbortTransaction)
}

func (p *transactionalProducer) Fatal() error { return p.client.GetFatalError() }

// untilDeadline gives each try all the time that is left, and never resumes one that has timed
// out. librdkafka keeps one result for all its steps, so a resumed commit or abort can take the
// broker's answer for that of another step. A later call then succeeds without having run, or
// an assertion ends the process.
func untilDeadline(ctx context.Context, call func(context.Context) error) error {
	const pause = 50 * time.Millisecond
	for {
		err := call(ctx)
		if !isRetriable(err) || fetch.HasCode(err, kafka.ErrTimedOut) || !wake.Sleep(ctx, pause, nil) {
			return err
		}
	}
}

func isRetriable(err error) bool {
	failure, ok := errors.AsType[kafka.Error](err)
	return ok && failure.IsRetriable() && !failure.TxnRequiresAbort() && !failure.IsFatal()
}

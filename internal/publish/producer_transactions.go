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

// callTimeout is how soon a call into librdkafka, which cannot be cancelled, sees its context end.
const callTimeout = 500 * time.Millisecond

// TransactionalProducer is a Producer that writes in transactions. One goroutine uses it.
// Each call goes on until it works, proves hopeless or its context ends.
type TransactionalProducer interface {
	Producer
	// Init fences earlier producers with this id, and ends their open transaction.
	Init(context.Context) error
	Begin() error
	// SendOffsets needs a context with a deadline.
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

func (p *transactionalProducer) Init(ctx context.Context) error {
	return resume(ctx, p.client.InitTransactions)
}

func (p *transactionalProducer) Begin() error { return p.client.BeginTransaction() }

// SendOffsets cannot be resumed, so each try has all the time that is left.
func (p *transactionalProducer) SendOffsets(ctx context.Context, commits []fetch.Commit, group *kafka.ConsumerGroupMetadata) error {
	const pause = 50 * time.Millisecond
	for {
		err := p.client.SendOffsetsToTransaction(ctx, fetch.Offsets(commits), group)
		if !isRetriable(err) || !wake.Sleep(ctx, pause, nil) {
			return err
		}
	}
}

func (p *transactionalProducer) Commit(ctx context.Context) error {
	return resume(ctx, p.client.CommitTransaction)
}

func (p *transactionalProducer) Abort(ctx context.Context) error {
	return resume(ctx, p.client.AbortTransaction)
}

func (p *transactionalProducer) Fatal() error { return p.client.GetFatalError() }

// resume makes a call again for as long as it is retriable. librdkafka goes on with it
// meanwhile, and keeps its result for the next.
func resume(ctx context.Context, call func(context.Context) error) error {
	for {
		began := time.Now()
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		err := call(limited)
		cancel()
		// An error that comes at once must not make a busy loop.
		if !isRetriable(err) || !wake.Sleep(ctx, callTimeout/5-time.Since(began), nil) {
			return err
		}
	}
}

func isRetriable(err error) bool {
	failure, ok := errors.AsType[kafka.Error](err)
	return ok && failure.IsRetriable() && !failure.TxnRequiresAbort() && !failure.IsFatal()
}

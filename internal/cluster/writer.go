package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

var errUnconfirmed = errors.New("the broker has not confirmed the write")

// Writer writes records and waits until Kafka has them. It is safe for
// concurrent use.
type Writer struct {
	prober    *Prober
	codec     string
	closed    context.Context
	close     context.CancelFunc
	producers *Producers
	// writing is held, shared, during each write, so that Close can wait for them.
	writing sync.RWMutex
}

// Producers makes the producer of one Writer or of several, and replaces it after a failure.
type Producers struct {
	factory *connect.Factory
	current connect.Shared[*producer]
}

// NewProducers returns Producers, without I/O.
func NewProducers(f *connect.Factory) *Producers { return &Producers{factory: f} }

// producer writes in one form.
type producer struct {
	*connect.PlainProducer
	form writeForm
}

// NewWriter makes its producer on first use. It compresses with the codec unless
// the user's settings name another.
func (p *Prober) NewWriter(codec string) *Writer {
	return p.NewWriterOn(NewProducers(p.factory), codec)
}

// NewWriterOn is NewWriter with a producer that other Writers may use too.
func (p *Prober) NewWriterOn(producers *Producers, codec string) *Writer {
	w := &Writer{prober: p, producers: producers, codec: strings.ToLower(cmp.Or(p.factory.Property("compression.type"), codec))}
	w.closed, w.close = context.WithCancel(context.Background())
	return w
}

// Features is what the cluster can do.
func (w *Writer) Features(ctx context.Context) (Features, error) { return w.prober.Features(ctx) }

// Write returns one result for each message, and sets the offset of each that is written.
// A message whose result is an error may have been written all the same.
func (w *Writer) Write(ctx context.Context, messages []*kafka.Message) []error {
	if len(messages) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.closed, cancel)()
	features, err := w.Features(ctx)
	if err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	hasHeaders := slices.ContainsFunc(messages, func(m *kafka.Message) bool { return len(m.Headers) > 0 })
	first := writeForm{codec: w.codec, idempotent: features.noProducerID == "" && (hasHeaders || !w.prober.oldMessageFormat.Load())}
	if w.prober.refusesCompression.Load() {
		first.codec = "none"
	}
	results := w.writeAs(ctx, first, messages)
	for form, refused := first.fallback(results, hasHeaders); len(refused) > 0; form, refused = form.fallback(results, hasHeaders) {
		again := make([]*kafka.Message, len(refused))
		for i, index := range refused {
			again[i] = messages[index]
		}
		retried := w.writeAs(ctx, form, again)
		for i, index := range refused {
			results[index] = retried[i]
		}
		if slices.Contains(retried, nil) {
			w.prober.noteAccepted(first, form)
		}
	}
	return results
}

func (w *Writer) writeAs(ctx context.Context, form writeForm, messages []*kafka.Message) []error {
	w.writing.RLock()
	defer w.writing.RUnlock()
	if w.closed.Err() != nil {
		return slices.Repeat([]error{connect.ErrClosed}, len(messages))
	}
	producers := &w.producers.current
	lease, err := producers.Acquire(func(p *producer) bool { return p.form == form }, func() (*producer, error) {
		client, err := w.producers.factory.NewPlainProducer(form.properties())
		return &producer{PlainProducer: client, form: form}, err
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	defer producers.Release(lease)

	results := lease.Client.send(ctx, messages)
	for i, err := range results {
		// The broker refuses a whole batch, in which most records may be small.
		if IsTooLarge(err) && len(messages) > 1 {
			results[i] = lease.Client.send(ctx, messages[i:i+1])[0]
		}
	}
	// A producer remembers a missing topic for minutes, and a fatal error or the
	// leader epochs of a deleted topic for ever.
	if slices.ContainsFunc(results, func(err error) bool { return err != nil && !IsTooLarge(err) }) {
		producers.Retire(lease)
	}
	if slices.ContainsFunc(results, mayConcernProducerID) {
		w.prober.stale.Store(true)
	}
	return results
}

// Close fails the writes that are under way, and closes the producer, which may remember
// a cluster or use a certificate that is gone. Other Writers go on with a new one.
func (w *Writer) Close() {
	w.close()
	w.writing.Lock()
	defer w.writing.Unlock()
	w.producers.current.RetireCurrent()
}

// report is how the write of the message at an index ended.
type report struct {
	index  int
	offset kafka.Offset
	err    error
}

func (p *producer) send(ctx context.Context, messages []*kafka.Message) []error {
	results := make([]error, len(messages))
	reports := make(chan report, len(messages))
	open := map[int]bool{}
	for i, message := range messages {
		results[i] = p.explain(p.Produce(message, func(offset kafka.Offset, err error) { reports <- report{i, offset, err} }))
		if results[i] == nil {
			open[i] = true
		}
	}
	for len(open) > 0 {
		select {
		case r := <-reports:
			results[r.index], messages[r.index].TopicPartition.Offset = p.outcome(r), r.offset
			delete(open, r.index)
		case <-ctx.Done():
			for i := range open {
				results[i] = ctx.Err()
			}
			return results
		}
	}
	return results
}

// outcome is a delivery report's error. It trusts only a report with an offset. librdkafka
// takes a refused batch for written when a later one succeeds, but a broker checks no
// order in a new producer's first.
func (p *producer) outcome(r report) error {
	if r.err == nil && r.offset < 0 {
		return errUnconfirmed
	}
	return p.explain(r.err)
}

// explain classifies a write's error. It prefers the fatal error to the purge that it caused.
func (p *producer) explain(err error) error {
	if err == nil {
		return nil
	}
	if fatal := p.FatalError(); fatal != nil {
		err = fatal
	}
	return Classify(err)
}

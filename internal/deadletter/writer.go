package deadletter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// shortestReason is what is left of the reason when a dead letter barely fits.
const shortestReason = 64

// Letter is a record and why it was given up.
type Letter struct {
	Label
	Record *record.Record
}

// Writer writes to one dead-letter topic.
type Writer struct {
	topic  string
	writer *cluster.Writer
}

// NewWriter connects on first use.
func NewWriter(f *connect.Factory, topic string) *Writer {
	return &Writer{topic: topic, writer: cluster.NewWriter(f)}
}

// Write returns, for each letter, "" once it is durable, else the cause and the fix.
func (w *Writer) Write(ctx context.Context, letters []Letter) []string {
	messages := make([]*kafka.Message, len(letters))
	for i, letter := range letters {
		messages[i] = w.message(letter)
	}
	failures := make([]string, len(letters))
	for i, err := range w.writer.Write(ctx, messages) {
		if cluster.IsTooLarge(err) {
			// It may have been the others in its batch, or the reason.
			letter := letters[i]
			letter.Reason = record.Cut(letter.Reason, shortestReason)
			err = w.writer.Write(ctx, []*kafka.Message{w.message(letter)})[0]
		}
		failures[i] = w.explain(err)
	}
	return failures
}

func (w *Writer) message(letter Letter) *kafka.Message {
	message := &kafka.Message{
		TopicPartition: kafka.TopicPartition{Topic: &w.topic, Partition: kafka.PartitionAny},
		Key:            letter.Record.Key,
		Value:          letter.Record.Value,
	}
	for _, h := range slices.Concat(letter.Record.Headers, letter.headers()) {
		message.Headers = append(message.Headers, kafka.Header{Key: h.Key, Value: h.Value})
	}
	return message
}

func (w *Writer) explain(err error) string {
	switch classified := cluster.Classify(err); {
	case err == nil:
		return ""
	case cluster.IsTooLarge(err):
		return fmt.Sprintf("the record is too large for the dead-letter topic %s; raise that topic's max.message.bytes, or run `sidecar skip`", w.topic)
	case errors.Is(classified, cluster.ErrUnknownTopic):
		return fmt.Sprintf("the dead-letter topic %s does not exist; create it", w.topic)
	case errors.Is(classified, cluster.ErrForbidden):
		return fmt.Sprintf("not authorized to write to the dead-letter topic %s; grant Write on it", w.topic)
	}
	return fmt.Sprintf("the dead-letter topic %s does not take it: %s", w.topic, connect.Explain(err))
}

// Close fails the writes that are under way.
func (w *Writer) Close() { w.writer.Close() }

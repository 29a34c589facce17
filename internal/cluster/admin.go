// Package cluster asks Kafka about topics, logs and groups, and writes single
// records with confirmation. It decides nothing.
package cluster

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// Errors that waiting does not mend.
var (
	ErrUnknownTopic = errors.New("the topic does not exist")
	ErrForbidden    = errors.New("not authorized")
)

// requestTimeout bounds each question to Kafka.
const requestTimeout = 5 * time.Second

// Admin asks Kafka. It is safe for concurrent use.
type Admin struct {
	client   *kafka.AdminClient
	consumer *connect.Consumer
	// handle is the consumer's rd_kafka_t.
	handle  unsafe.Pointer
	brokers brokerOrder
}

// NewAdmin shares the consumer's connections, so no call may overlap with the
// consumer's Close or follow it.
func NewAdmin(c *connect.Consumer) (*Admin, error) {
	client, err := kafka.NewAdminClientFromConsumer(c.Consumer)
	if err != nil {
		return nil, fmt.Errorf("make a Kafka admin client: %w", err)
	}
	handle, err := c.Handle()
	if err != nil {
		return nil, err
	}
	return &Admin{client: client, consumer: c, handle: handle, brokers: brokerOrder{preferred: anyBroker}}, nil
}

// Classify makes Kafka's errors match ErrUnknownTopic and ErrForbidden. It
// returns nil for the binding's value that means no error.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	switch code(err) {
	case kafka.ErrNoError:
		return nil
	case kafka.ErrUnknownTopic, kafka.ErrUnknownTopicOrPart, kafka.ErrUnknownTopicID:
		return ErrUnknownTopic
	case kafka.ErrTopicAuthorizationFailed, kafka.ErrGroupAuthorizationFailed, kafka.ErrClusterAuthorizationFailed:
		return fmt.Errorf("%w (%w)", ErrForbidden, err)
	default:
		return err
	}
}

func code(err error) kafka.ErrorCode {
	if kafkaErr, ok := errors.AsType[kafka.Error](err); ok {
		return kafkaErr.Code()
	}
	return kafka.ErrUnknown
}

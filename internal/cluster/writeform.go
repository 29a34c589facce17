package cluster

import (
	"errors"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// writeForm is the part of a write that a cluster may refuse and the sidecar can
// do without. Every form is confirmed by all replicas.
type writeForm struct {
	codec      string
	idempotent bool
}

// fallback returns the form to try next, and the indexes of the results that it may avoid.
func (f writeForm) fallback(results []error, hasHeaders bool) (next writeForm, refused []int) {
	next = f
	avoids := func(error) bool { return false }
	switch {
	case f.codec != "none":
		// Services refuse compression with many codes, or by closing the connection.
		next.codec = "none"
		avoids = func(err error) bool {
			return IsRejected(err) && !IsTooLarge(err) || code(err) == kafka.ErrTransport || isServerError(err)
		}
	case f.idempotent && !hasHeaders:
		// A log in the format of Kafka 0.10 has no place for a producer id, nor for headers.
		next.idempotent = false
		avoids = IsRefusedFormat
	}
	for i, err := range results {
		if avoids(err) {
			refused = append(refused, i)
		}
	}
	return next, refused
}

func (f writeForm) properties() connect.Properties {
	return connect.Properties{
		Secondary:     true,
		NotIdempotent: !f.idempotent,
		Defaults:      kafka.ConfigMap{"partitioner": "murmur2_random", "message.timeout.ms": 30_000},
		Fixed: kafka.ConfigMap{
			"compression.type": f.codec,
			// With retries that never end, a write that the broker keeps refusing would
			// only time out, and its cause be lost. A change of leader uses none up.
			"message.send.max.retries":          5,
			"message.max.bytes":                 1_000_000_000,
			"topic.metadata.propagation.max.ms": 1000,
			"statistics.interval.ms":            0,
		},
	}
}

// IsTooLarge tells whether a write failed for its size.
func IsTooLarge(err error) bool {
	return code(err) == kafka.ErrMsgSizeTooLarge || code(err) == kafka.ErrRecordListTooLarge
}

// IsInvalidRecord tells whether the broker's validation refused a write, as it does
// a record without a key on a compacted topic. Kafka before 2.4 calls that corrupt.
func IsInvalidRecord(err error) bool {
	return code(err) == kafka.ErrInvalidRecord || code(err) == kafka.ErrInvalidMsg
}

// IsRefusedFormat tells whether a write failed for the topic's message format.
func IsRefusedFormat(err error) bool { return code(err) == kafka.ErrUnsupportedForMessageFormat }

// IsRejected tells whether a write failed for what it holds, so that waiting does not help.
func IsRejected(err error) bool {
	switch code(err) {
	case kafka.ErrUnsupportedCompressionType, kafka.ErrUnsupportedForMessageFormat, kafka.ErrUnsupportedVersion,
		kafka.ErrInvalidRequest, kafka.ErrInvalidTimestamp, kafka.ErrPolicyViolation:
		return true
	default:
		return IsTooLarge(err) || IsInvalidRecord(err)
	}
}

// LacksReplicas tells whether a write failed for min.insync.replicas.
func LacksReplicas(err error) bool {
	return code(err) == kafka.ErrNotEnoughReplicas || code(err) == kafka.ErrNotEnoughReplicasAfterAppend
}

func isServerError(err error) bool {
	failure, ok := errors.AsType[kafka.Error](err)
	return ok && failure.Code() == kafka.ErrUnknown
}

// mayConcernProducerID tells whether what was learnt about producer ids may be out
// of date. A producer that gets none fails for good, or lets its writes time out.
func mayConcernProducerID(err error) bool {
	return errors.Is(err, ErrForbidden) || code(err) == kafka.ErrUnsupportedFeature || code(err) == kafka.ErrMsgTimedOut
}

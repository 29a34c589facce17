package wire

import (
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// What the sidecar takes in a verdict.
const (
	maxReasonBytes = 1024
	maxDelay       = 24 * time.Hour
)

// Start opens a stream.
type Start struct {
	Subscription    string
	MaxInFlight     int32
	MaxMessageBytes int32
	OpenBatches     int32
	RequireOrdering string
}

// ReceiveRequest encodes what Receive takes.
func (s Start) ReceiveRequest() []byte {
	request := appendString(nil, 1, s.Subscription)
	request = appendNumber(request, 2, uint64(s.MaxInFlight))
	return appendNumber(request, 5, uint64(s.MaxMessageBytes))
}

// ConsumeRequest encodes the first message of Consume.
func (s Start) ConsumeRequest() []byte {
	start := appendBytes(nil, 1, s.ReceiveRequest())
	start = appendNumber(start, 2, uint64(s.OpenBatches))
	start = appendString(start, 3, s.RequireOrdering)
	return appendBytes(nil, 1, start)
}

// Verb is the kind of a verdict. Its value is its field's number in ConsumeRequest.
type Verb protowire.Number

// The verbs.
const (
	Ack Verb = iota + 2
	AckAndPublish
	Nack
	Reject
	Extend
	Release
)

// Verdict is any later message of Consume.
type Verdict struct {
	Verb Verb
	// ID, unless it is 0, asks for a Result.
	ID     uint64
	AckIDs []string
	// Outputs go with AckAndPublish.
	Outputs []Output
	// Reason goes with Nack and Reject, and the rest with Nack.
	Reason      string
	Delay       *time.Duration
	Unavailable bool
}

// ConsumeRequest encodes the verdict for the stream.
func (v *Verdict) ConsumeRequest() []byte {
	head := v.withoutOutputs()
	size := len(head) + OutputsSize(v.Outputs)
	const framingBytes = 32
	request := make([]byte, 0, size+framingBytes)
	request = append(appendLength(request, protowire.Number(v.Verb), size), head...)
	request = appendOutputs(request, 2, v.Outputs)
	return appendNumber(request, 8, v.ID)
}

// CallRequest encodes the request of the verb's own call.
func (v *Verdict) CallRequest() []byte { return appendOutputs(v.withoutOutputs(), 2, v.Outputs) }

// withoutOutputs brings the reason and the delay into range, or the sidecar would refuse the verdict.
func (v *Verdict) withoutOutputs() (request []byte) {
	for _, id := range v.AckIDs {
		request = appendString(request, 1, id)
	}
	reason := strings.ToValidUTF8(v.Reason[:min(len(v.Reason), maxReasonBytes)], "\uFFFD")
	switch v.Verb {
	case Reject:
		request = appendString(request, 2, reason)
	case Nack:
		if v.Delay != nil {
			request = appendBytes(request, 2, encodeDuration(min(max(*v.Delay, 0), maxDelay)))
		}
		request = appendString(request, 3, reason)
		request = appendNumber(request, 4, protowire.EncodeBool(v.Unavailable))
	default:
	}
	return request
}

func encodeDuration(d time.Duration) []byte {
	return appendNumber(appendNumber(nil, 1, uint64(d/time.Second)), 2, uint64(d%time.Second))
}

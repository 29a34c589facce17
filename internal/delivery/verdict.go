package delivery

import (
	"errors"
	"time"
)

// Errors with which a whole verdict is refused, having changed nothing.
var (
	ErrMalformedAckID       = errors.New("not an ack id")
	ErrNoDeadLetterTopic    = errors.New("no dead-letter topic is set; set --dead-letter-topic, or use Nack")
	ErrSeveralSubscriptions = errors.New("the ack ids are of several subscriptions, which share no commit; make a call for each")
)

// MaxDuration is the longest delay or deadline that the app may ask for.
const MaxDuration = 24 * time.Hour

// Verb is what the app can say with ack ids.
type Verb int

// The verbs, named after their requests.
const (
	Ack Verb = iota + 1
	Nack
	Reject
	Extend
	Release
)

// Verdict is what the app says about deliveries.
type Verdict struct {
	Verb Verb
	// WaitForCommit makes an Ack return only once Kafka has stored it.
	WaitForCommit bool
	// Duration is a Nack's delay or an Extend's deadline. Nil means the default.
	Duration *time.Duration
	// Reason goes with Nack and Reject.
	Reason string
	// Unavailable makes a Nack blame the app and not the record.
	Unavailable bool
}

// Result says whether a verdict counted for one ack id.
type Result int

// The results, which the API passes on.
const (
	Applied Result = iota
	// Stale means that the id is from before a restart, a revoke or a recovery.
	Stale
	// AlreadySettled means that the delivery has another verdict.
	AlreadySettled
	// TooLate means that the delivery has ended without a verdict.
	TooLate
	// Unknown means that there never was such a delivery or record.
	Unknown
)

// NotAccepted is an ack id for which a verdict did not count.
type NotAccepted struct {
	AckID string
	Cause Result
}

// Package check judges the history of a chaos run by the sidecar's promises. It
// does no I/O and shares no code with the product.
package check

import (
	"fmt"
	"time"
)

// Time counts from the start of the run.
type Time = time.Duration

// Partition is a partition as clients name it.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// Log is a partition of one generation of its topic. Recreating the topic starts the next.
type Log struct {
	Partition
	Generation int
	// Removed marks the records that a truncation cut off. Others took their offsets.
	Removed bool
}

// RemovedPart names what a truncation cut off the log.
func (l Log) RemovedPart() Log {
	return Log{Partition: l.Partition, Generation: l.Generation, Removed: true}
}

// Truncation is the cut of a log by an unclean election. A log has at most one.
type Truncation struct {
	// At is a time before the election.
	At     Time
	Log    Log
	Offset int64
}

// History is all that was seen of one run.
type History struct {
	Settings Settings

	// Records holds what a read-committed consumer found in each log, in order.
	Records map[Log][]Record
	// Ends holds the end offset of each log that exists when the run ends.
	Ends map[Log]int64
	// Commits holds every commit of the group, in the coordinator's order.
	Commits     []Commit
	DeadLetters []DeadLetter

	// Deliveries come from the apps' event logs.
	Deliveries []*Delivery

	// These come from the sidecars' logs.
	Tenures    []Tenure
	Recoveries []Recovery
	Exits      []Exit

	Faults      []Fault
	Truncations []Truncation
}

// Settings are those of the sidecars that decide what is promised.
type Settings struct {
	Ordering    string
	OpenBatches int
	// Prompt is a time for a verdict that is well within --ack-deadline and --drain-timeout.
	Prompt time.Duration
}

// Record is a record in the broker. Its number is unique in the run, and
// negative when its transaction was to abort.
type Record struct {
	Number, Offset int64
	Key            string
}

// Commit is an offset that the coordinator stored.
type Commit struct {
	At     Time
	Log    Log
	Offset int64
}

// DeadLetter is a record's arrival in the dead-letter topic.
type DeadLetter struct {
	At     Time
	Number int64
	// Offset is its place in that topic.
	Offset int64
}

// Delivery is one batch or request, as the app received it.
type Delivery struct {
	At               Time
	Pod              int
	Partition        Partition
	Numbers, Offsets []int64
	Redriven         bool
	Verdicts         []*Verdict
}

// Verb is what a verdict says.
type Verb string

// The verbs.
const (
	Ack    Verb = "ack"
	Nack   Verb = "nack"
	Reject Verb = "reject"
	// Release is a nack that spends no attempt.
	Release Verb = "release"
)

// Verdict is the app's word on some records of a delivery. The app notes it
// before it sends it, so it may never have arrived.
type Verdict struct {
	At   Time
	Verb Verb
	// Indexes are positions in the delivery.
	Indexes []int
	// Status says that it was an HTTP status, which gets no reply.
	Status bool
	// Stalled says that the app was kept from the work for Settings.Prompt or more, as by a busy machine.
	Stalled       bool
	WaitForCommit bool
	// Reply is nil when none came.
	Reply *Reply
}

// Reply is the sidecar's answer to a verdict.
type Reply struct {
	At Time
	// Refused holds the Indexes that were not accepted.
	Refused []int
}

// Tenure is a span in which a sidecar took a partition to be its own.
type Tenure struct {
	From, To  Time
	Pod       int
	Partition Partition
	// Orderly says that it ended with a release and its commit.
	Orderly bool
}

// Recovery is a move that a sidecar reported. Old is -1 when it named none.
type Recovery struct {
	At        Time
	Pod       int
	Partition Partition
	Cause     string
	Old, New  int64
}

// Exit is the end of a sidecar that was not killed.
type Exit struct {
	At   Time
	Pod  int
	Code int
	// Asked says that it had been sent SIGTERM.
	Asked bool
	// Output is the end of its output.
	Output string
}

// Kind is a kind of fault.
type Kind string

// The kinds.
const (
	KillSidecar        Kind = "kill sidecar"
	StopSidecar        Kind = "stop sidecar"
	FreezeSidecar      Kind = "freeze sidecar"
	KillApp            Kind = "kill app"
	StopApp            Kind = "stop app"
	FreezeApp          Kind = "freeze app"
	Scale              Kind = "scale"
	Drain              Kind = "drain"
	RestartBroker      Kind = "restart broker"
	RestartCoordinator Kind = "restart coordinator"
	KillBroker         Kind = "kill broker"
	KillCoordinator    Kind = "kill coordinator"
	FreezeBroker       Kind = "freeze broker"
	FreezeCoordinator  Kind = "freeze coordinator"
	TwoBrokersDown     Kind = "two brokers down"
	UncleanElection    Kind = "unclean election"
	MoveLeaders        Kind = "move leaders"
	MoveCoordinator    Kind = "move coordinator"
	Delay              Kind = "delay"
	Cut                Kind = "cut"
	HalfOpen           Kind = "half-open"
	AddPartition       Kind = "add partition"
	DeleteRecords      Kind = "delete records"
	LoseOffsets        Kind = "lose offsets"
	RecreateTopic      Kind = "recreate topic"
	Reset              Kind = "reset"
	Skip               Kind = "skip"
	Pause              Kind = "pause"
	Redrive            Kind = "redrive"
	Discard            Kind = "discard"
)

// AllPods is the Pod of a fault that is aimed at none in particular.
const AllPods = -1

// Fault is something done to the system. A Pause lasts from the end of its command
// to the start of the resume.
type Fault struct {
	From, To Time
	Kind     Kind
	Pod      int
	// Log is the one that was changed. RecreateTopic gives the old generation and no index.
	Log Log
	// Offset is where DeleteRecords made the log start, where Reset moved the group, or
	// where the dead-letter topic ended before a Redrive or Discard. A Skip is of the
	// offsets from Offset to before End.
	Offset, End int64
	// Failure is the error with which a Drain or a command ended.
	Failure string
}

package wire

import (
	"time"

	"google.golang.org/grpc/codes"
)

// Response is a ConsumeResponse or a ReceiveResponse. One field is set, or none for
// a kind of a later release.
type Response struct {
	Batch                       *Batch
	Assigned, Revoking, Revoked *Notice
	Recovery                    *Recovery
	Heartbeat                   *Heartbeat
	Result                      *Result
}

// Notice names partitions that come or go. Only Revoked can have Lost.
type Notice struct {
	Partitions []Partition
	Lost       bool
}

// Partition is a PartitionOffset.
type Partition struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Recovery reports a move of a partition's position.
type Recovery struct {
	Topic           string
	Partition       int32
	Cause           string
	OldOffset       *int64
	NewOffset       int64
	OffsetsLost     *int64
	OffsetsReplayed *int64
	Detail          string
	Time            time.Time
}

// Heartbeat holds the limits that the client acts on.
type Heartbeat struct {
	// MaxOpenBatches is 0 unless the ordering is by partition.
	MaxOpenBatches int32
	AckDeadline    time.Duration
}

// Result is what became of a verdict.
type Result struct {
	VerdictID uint64
	// NotAccepted has the cause for each id that changed nothing.
	NotAccepted []Cause
	// Code and Message are set if the verdict was refused.
	Code    codes.Code
	Message string
}

// Cause says why an ack id was not accepted.
type Cause int32

// The causes that the client acts on.
const (
	// CauseStale is for an id from before a restart, revoke or recovery.
	CauseStale Cause = 1
	// CauseExpired is for a record that comes again.
	CauseExpired Cause = 3
)

// DecodeResponse returns a message that goes on using data.
func DecodeResponse(data []byte) (*Response, error) {
	r := &Response{}
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			r.Batch = nested(&f, decodeBatch)
		case 2<<3 | delimited:
			r.Assigned = nested(&f, decodeNotice)
		case 3<<3 | delimited:
			r.Revoking = nested(&f, decodeNotice)
		case 4<<3 | delimited:
			r.Revoked = nested(&f, decodeRevoked)
		case 5<<3 | delimited:
			r.Recovery = nested(&f, decodeRecovery)
		case 6<<3 | delimited:
			r.Heartbeat = nested(&f, decodeHeartbeat)
		case 7<<3 | delimited:
			r.Result = nested(&f, decodeResult)
		}
	}
	return r, f.err
}

func decodeNotice(data []byte) (*Notice, error) {
	n := &Notice{}
	f := fields{data: data}
	for f.next() {
		if f.tag == 1<<3|delimited {
			n.Partitions = append(n.Partitions, nested(&f, decodePartition))
		}
	}
	return n, f.err
}

func decodeRevoked(data []byte) (*Notice, error) {
	n, err := decodeNotice(data)
	for f := (fields{data: data}); f.next(); {
		if f.tag == 2<<3|varint {
			n.Lost = f.number != 0
		}
	}
	return n, err
}

func decodePartition(data []byte) (p Partition, err error) {
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			p.Topic = string(f.bytes())
		case 2<<3 | varint:
			p.Partition = int32(f.number)
		case 3<<3 | varint:
			p.Offset = int64(f.number)
		}
	}
	return p, f.err
}

func decodeRecovery(data []byte) (*Recovery, error) {
	r := &Recovery{}
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			r.Topic = string(f.bytes())
		case 2<<3 | varint:
			r.Partition = int32(f.number)
		case 3<<3 | delimited:
			r.Cause = string(f.bytes())
		case 4<<3 | varint:
			r.OldOffset = new(int64(f.number))
		case 5<<3 | varint:
			r.NewOffset = int64(f.number)
		case 6<<3 | varint:
			r.OffsetsLost = new(int64(f.number))
		case 7<<3 | varint:
			r.OffsetsReplayed = new(int64(f.number))
		case 8<<3 | delimited:
			r.Detail = string(f.bytes())
		case 9<<3 | delimited:
			r.Time = nested(&f, decodeTime)
		}
	}
	return r, f.err
}

func decodeHeartbeat(data []byte) (*Heartbeat, error) {
	h := &Heartbeat{}
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 4<<3 | varint:
			h.MaxOpenBatches = int32(f.number)
		case 6<<3 | delimited:
			h.AckDeadline = nested(&f, decodeDuration)
		}
	}
	return h, f.err
}

func decodeResult(data []byte) (*Result, error) {
	r := &Result{}
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | varint:
			r.VerdictID = f.number
		case 2<<3 | delimited:
			r.NotAccepted = append(r.NotAccepted, nested(&f, decodeCause))
		case 3<<3 | varint:
			r.Code = codes.Code(f.number)
		case 4<<3 | delimited:
			r.Message = string(f.bytes())
		}
	}
	return r, f.err
}

// DecodeCallResponse reads the response of any verdict's own call.
func DecodeCallResponse(data []byte) (notAccepted []Cause, err error) {
	f := fields{data: data}
	for f.next() {
		if f.tag == 1<<3|delimited {
			notAccepted = append(notAccepted, nested(&f, decodeCause))
		}
	}
	return notAccepted, f.err
}

// decodeCause reads a NotAccepted.
func decodeCause(data []byte) (cause Cause, err error) {
	f := fields{data: data}
	for f.next() {
		if f.tag == 2<<3|varint {
			cause = Cause(f.number)
		}
	}
	return cause, f.err
}

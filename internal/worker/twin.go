package worker

import (
	"errors"
	"time"
)

const (
	// twinSpan is how soon a second fencing must follow to show a twin. One alone can
	// be the member's own doing: when its coordinator dies it may rejoin under a new
	// member id, and still commit under the old.
	twinSpan = 5 * time.Minute
	// refusalPatience is twice the longest session that Kafka allows by default. A
	// member that could not leave keeps its instance id until its session ends.
	refusalPatience = 2 * time.Minute
	refusalRetry    = 3 * time.Second
)

// These end the connection of a static member: Kafka has given its instance id to
// another, or, under the consumer protocol, does not take it from another.
type (
	fencedError     struct{ error }
	unreleasedError struct{ error }
)

// twinWatch tells a static member's own former self from a twin: another sidecar
// with the same instance id.
type twinWatch struct{ fencedAt, refusedSince, refusedAt time.Time }

// excuse takes the end of every connection. For one that may be the member's own
// doing it returns what to log, and how long to wait before the next.
func (w *twinWatch) excuse(err error, now time.Time) (notice string, wait time.Duration) {
	if _, refused := errors.AsType[unreleasedError](err); refused {
		if w.refusedAt.IsZero() || now.Sub(w.refusedAt) > refusalPatience {
			w.refusedSince = now
		}
		if w.refusedAt = now; now.Sub(w.refusedSince) > refusalPatience {
			return "", 0
		}
		return "this static member's instance id is in use; waiting for its former session to end", refusalRetry
	}
	w.refusedAt = time.Time{}
	if _, fenced := errors.AsType[fencedError](err); fenced {
		if w.fencedAt.IsZero() || now.Sub(w.fencedAt) > twinSpan {
			notice = "Kafka fenced this static member; rejoining, unless it happens again"
		}
		w.fencedAt = now
	}
	return notice, 0
}

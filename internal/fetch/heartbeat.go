package fetch

import (
	"encoding/json"
	"strings"
	"time"
)

// heartbeatWatch notices a member that may have missed its assignment. Under the
// consumer protocol Kafka sends each assignment once, and librdkafka 2.14 does not
// ask again after a heartbeat has timed out. A partition may then have no reader.
type heartbeatWatch struct {
	last  coordinatorStats
	looks int
	// answersDue counts the looks that must still show the coordinator answering.
	answersDue int
}

const (
	// answeringLooks is more than one, since the first answers may be no more than
	// those of a new connection's handshake.
	answeringLooks = 2
	// youngLooks is half a minute. No member is replaced sooner, which spares a
	// coordinator that is slow.
	youngLooks = int(30 * time.Second / memberStatsInterval)
)

// coordinatorStats are librdkafka's totals for its connection to the coordinator.
type coordinatorStats struct {
	Timeouts int64 `json:"req_timeouts"`
	Answers  int64 `json:"rx"`
}

// parseCoordinator spares parsing the rest of the statistics.
func parseCoordinator(stats string) (c coordinatorStats, ok bool) {
	_, object, found := strings.Cut(stats, `"GroupCoordinator":`)
	return c, found && json.NewDecoder(strings.NewReader(object)).Decode(&c) == nil
}

// startedOver notes that the member joins from scratch, which tells it all it needs.
func (w *heartbeatWatch) startedOver() { w.answersDue = 0 }

// mayHaveMissed is true once after a time-out, when the coordinator answers again.
// Leaving before that could not commit.
func (w *heartbeatWatch) mayHaveMissed(stats string) bool {
	now, ok := parseCoordinator(stats)
	if !ok {
		return false
	}
	before := w.last
	w.last = now
	w.looks++
	switch {
	case now.Timeouts > before.Timeouts:
		w.answersDue = answeringLooks
	case w.answersDue > 0 && now.Answers > before.Answers && w.looks >= youngLooks:
		w.answersDue--
		return w.answersDue == 0
	}
	return false
}

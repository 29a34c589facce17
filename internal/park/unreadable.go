package park

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// unreadableCopy is a record's last copy, which is damaged or of a later version. Its topic
// is in its value, so a scan first counts it for every topic's partition of its number.
type unreadableCopy struct {
	id    ID
	at    int64
	cause error
	// attributed says that its id has shown it to be of the topic that it counts for.
	attributed bool
}

// Attribute leaves each copy that cannot be read to the topic that its id was made from, so
// that accepting one topic's loss deletes no copy of another. It must follow the last Add.
// logIDs gives the LogID of each of the group's partitions, and is called only if need be.
func (s *Scan) Attribute(logIDs func() map[record.Partition]string) {
	var topics map[uint64]string
	for _, f := range slices.Concat(slices.Collect(maps.Values(s.sources))...) {
		for id, c := range f.unreadable {
			if topics == nil {
				topics = topicsByLog(logIDs())
			}
			switch topic, known := topics[id.Log]; {
			case topic == f.source.Topic:
				c.attributed = true
			case known:
				delete(f.unreadable, id)
			}
		}
	}
}

func topicsByLog(logIDs map[record.Partition]string) map[uint64]string {
	topics := map[uint64]string{}
	for p, logID := range logIDs {
		topics[logOf(p, logID)] = p.Topic
	}
	return topics
}

// unreadableLoss names one copy and counts the rest. One of a later version comes first,
// since an upgrade saves it.
func (f *Found) unreadableLoss() error {
	if len(f.unreadable) == 0 {
		return nil
	}
	rank := func(c *unreadableCopy) int {
		if errors.Is(c.cause, errDamaged) {
			return 1
		}
		return 0
	}
	first := slices.MinFunc(slices.Collect(maps.Values(f.unreadable)), func(a, b *unreadableCopy) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.at, b.at))
	})
	more := ""
	if !first.attributed {
		more = ", and may be of any of the group's topics"
	}
	if len(f.unreadable) > 1 {
		more += fmt.Sprintf(" (%d more cannot be read either)", len(f.unreadable)-1)
	}
	return Lost("the copy of %v at offset %d of %v cannot be read: %v%s", first.id, first.at, f.retries, first.cause, more)
}

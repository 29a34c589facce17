package dispatch_test

import (
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

func TestALaneIsAllCommittedOnlyWhileEmptyAndUnchanged(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		lane := r.lane(0, 2)
		commit := func() { lane.Committed(lane.Snapshot(), 0) }
		commit()
		equal(t, "with open records", lane.AllCommitted(), false)
		before := lane.Snapshot()
		r.ack(batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).AckID)
		lane.Committed(before, 0)
		equal(t, "after a commit from before the ack", lane.AllCommitted(), false)
		commit()
		equal(t, "after the ack's commit", lane.AllCommitted(), true)
		lane.Append(nil, nil, 0, 3)
		equal(t, "after a transaction marker", lane.AllCommitted(), false)
	})
}

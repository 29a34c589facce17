package bed

import (
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func TestPrivateBrokerKeepsItsDataOverARestart(t *testing.T) {
	t.Parallel()
	broker := Private(t, BrokerOptions{})
	feed := broker.Feed(2)
	feed.Fill(1, 3)
	if at := feed.Committed(1); at != -1 {
		t.Fatalf("a new group is committed at %d", at)
	}
	var offsets kadm.Offsets
	offsets.AddOffset(feed.Topic, 1, 3, -1)
	Must(t, broker.Admin.CommitAllOffsets(Context(t), feed.Group, offsets))

	broker.Stop()
	broker.Start()

	feed.WaitCommit(1, 3)
	if records := broker.ReadAll(feed.Topic); len(records) != 3 || string(records[2].Value) != "2" {
		t.Fatalf("the topic holds %v", records)
	}
	broker.DeleteTopic(feed.Topic)
	broker.CreateTopic(feed.Topic, 1)
	feed.Fill(0, 5)
	if ends := broker.Ends(feed.Topic); len(ends) != 1 || ends[0] != 5 {
		t.Fatalf("the recreated topic ends at %v", ends)
	}
}

package fetch

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const metadataTimeout = 5 * time.Second

// PartitionCounts holds the number of partitions by topic, and 0 for a topic
// that cannot be seen.
type PartitionCounts map[string]int

// ExpectTopics tells the member what its topics look like now, so that the group
// rebalances when they have changed. It does not wait. Call it every few seconds.
//
// A frequent refresh by librdkafka would do the same. But each refresh starts the
// leader's join over, which now and then costs it its partitions.
func (m *Member) ExpectTopics(counts PartitionCounts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expected = counts
	m.native.interruptPoll()
}

// followTopics runs on the polling goroutine, and so waits for a revoke to end.
func (m *Member) followTopics(counts PartitionCounts) {
	if !m.subscribed {
		m.knownTopics = counts
	}
	if maps.Equal(counts, m.knownTopics) {
		return
	}
	// Only a listing of all topics makes librdkafka review the subscription.
	metadata, err := m.client.GetMetadata(nil, true, int(metadataTimeout.Milliseconds()))
	if err != nil {
		return
	}
	// The broker that answered may lag. The next call then asks again.
	m.knownTopics = PartitionCounts{}
	for topic := range counts {
		m.knownTopics[topic] = len(metadata.Topics[topic].Partitions)
	}
}

// TopicNames lists the topics that the client may see. The member must not be
// used for that while it is in the group: see ExpectTopics.
func (r *Reader) TopicNames() ([]string, error) {
	metadata, err := r.client.GetMetadata(nil, true, int(metadataTimeout.Milliseconds()))
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	return slices.Collect(maps.Keys(metadata.Topics)), nil
}

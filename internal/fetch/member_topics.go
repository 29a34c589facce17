package fetch

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	metadataTimeout = 5 * time.Second
	// listingPause is how long the member's polling waits for a listing. librdkafka
	// sends it to any broker, which may be frozen.
	listingPause = 1500 * time.Millisecond
)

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
	m.client.InterruptPoll()
}

// topicListing is a request for all topics' metadata, which may be under way.
type topicListing struct {
	done chan struct{}
	// found is nil if it failed.
	found PartitionCounts
	// outdated says that librdkafka has since missed a topic. It belongs to the polling goroutine.
	outdated bool
}

// followTopics has librdkafka review the subscription when the topics have changed. It
// runs on the polling goroutine, and so waits for a revoke to end.
func (m *Member) followTopics(counts PartitionCounts) {
	if !m.finishListing(0) {
		return
	}
	if !m.subscribed {
		m.knownTopics = counts
	}
	if maps.Equal(counts, m.knownTopics) {
		return
	}
	listing := &topicListing{done: make(chan struct{})}
	m.listing = listing
	go func() {
		defer close(listing.done)
		listing.found = m.countPartitions(counts)
	}()
	// An answer that comes after the next Subscribe can disturb its rebalance.
	m.finishListing(listingPause)
}

// finishListing takes the result of the last listing. It is false if a listing is still
// under way after the wait.
func (m *Member) finishListing(wait time.Duration) bool {
	if m.listing == nil {
		return true
	}
	select {
	case <-m.listing.done:
	case <-time.After(max(wait, time.Millisecond)):
		return false
	}
	// The broker that answered may lag. The next call then asks again.
	if m.listing.found != nil && !m.listing.outdated {
		m.knownTopics = m.listing.found
	}
	m.listing = nil
	return true
}

func (m *Member) forgetTopics() {
	m.knownTopics = nil
	if m.listing != nil {
		m.listing.outdated = true
	}
}

func (m *Member) countPartitions(topics PartitionCounts) PartitionCounts {
	// Only a listing of all topics makes librdkafka review the subscription.
	metadata, err := m.client.GetMetadata(nil, true, int(metadataTimeout.Milliseconds()))
	if err != nil {
		return nil
	}
	found := PartitionCounts{}
	for topic := range topics {
		found[topic] = len(metadata.Topics[topic].Partitions)
	}
	return found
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

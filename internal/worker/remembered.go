package worker

import (
	"sync"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// positionMemory is what the process knew under earlier connections. A deleted
// topic takes its commits along, and with checkpoints off nothing else would
// show that it is not new.
type positionMemory struct {
	mu        sync.Mutex
	positions map[record.Partition]recovery.Position
	topics    map[string]recovery.Identity
}

func newPositionMemory() *positionMemory {
	return &positionMemory{positions: map[record.Partition]recovery.Position{}, topics: map[string]recovery.Identity{}}
}

// noteTopic keeps the first identity that a topic was seen with.
func (m *positionMemory) noteTopic(name, topicID, clusterID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.topics[name]; !known {
		m.topics[name] = recovery.Identity{TopicID: topicID, ClusterID: clusterID}
	}
}

func (m *positionMemory) remember(p record.Partition, position recovery.Position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.positions[p] = position
}

func (m *positionMemory) recall(p record.Partition) *recovery.Position {
	m.mu.Lock()
	defer m.mu.Unlock()
	if position, held := m.positions[p]; held {
		return &position
	}
	if identity, seen := m.topics[p.Topic]; seen {
		return new(identity.At(recovery.Unknown, record.NoEpoch, 0))
	}
	return nil
}

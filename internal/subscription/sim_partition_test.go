package subscription_test

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// partition is the model of one of the topic's partitions, and of what the group holds for it.
type partition struct {
	*world
	id     record.Partition
	log    *partitionLog
	owner  *member
	commit *record.Commit

	// ownFault hits this partition alone, unless it is empty.
	ownFault fault
	// failing is the record that the app cannot handle under recordFails.
	failing *entry
	// failingKeys has a letter for each key that the app cannot handle.
	failingKeys string
	// keyWithoutLetter is one whose dead letters the broker refuses.
	keyWithoutLetter string
	// fetchFailed says that a fetch ever did.
	fetchFailed bool

	// ordering says that an operator is at work on the reset with the id resetOrdered.
	ordering                  bool
	resetOrdered, resetStored string

	checker
}

// label names the partition before the text, if there are several.
func (p *partition) label(text string) string {
	if len(p.partitions) == 1 {
		return text
	}
	return p.id.String() + ": " + text
}

func (p *partition) note(format string, arguments ...any) {
	p.world.note(p.label(format), arguments...)
}

func (p *partition) violate(format string, arguments ...any) {
	p.world.violate(p.label(format), arguments...)
}

// others lists the topic's other partitions.
func (p *partition) others() []*partition {
	return slices.DeleteFunc(slices.Clone(p.partitions), func(other *partition) bool { return other == p })
}

func idsOf(partitions []*partition) (ids []record.Partition) {
	for _, p := range partitions {
		ids = append(ids, p.id)
	}
	return ids
}

// setOwnFault replaces the fault that hits this partition alone.
func (p *partition) setOwnFault(f fault) {
	if p.ownFault == f {
		return
	}
	p.note("its own fault is %q", f)
	p.ownFault, p.failing = f, nil
	if f == recordFails {
		p.produce("a")
		p.failing = p.written[len(p.written)-1]
	}
}

// produce writes a record for each letter, with that as its key, and a marker for each dot.
func (p *partition) produce(keys string) {
	p.note("%q is produced at %d", keys, p.log.end())
	for _, key := range []byte(keys) {
		e := p.log.append([]byte{key}, []byte(strconv.Itoa(len(p.written))), key == '.')
		e.partition = p
		p.written = append(p.written, e)
	}
}

func (p *partition) deleteBelow(start int64) {
	p.note("retention deletes all below %d", start)
	p.log.deleteBelow(start)
}

func (p *partition) elect(end int64) {
	p.note("a leader is elected whose log ends at %d of %d", end, p.log.end())
	p.rewound = p.rewound || end < p.log.end()
	p.log.elect(end)
}

// reset requests a move as `sidecar offsets reset` does.
func (p *partition) reset(offset int64) {
	if p.ordering || p.tightMetadata > 0 {
		return
	}
	store := p.newOperator()
	p.ordering, p.resetOrdered, p.rewound = true, "R"+strconv.Itoa(p.pods), true
	target := recovery.Identity{TopicID: p.topicID, ClusterID: clusterID}.At(offset, p.log.epoch(), time.Now().UnixMilli())
	target.ResetID = p.resetOrdered
	p.note("an operator orders the reset %s to %d", target.ResetID, offset)
	for _, e := range p.log.entries[:offset] {
		e.excused = true
	}
	go func() {
		_ = store.RequestReset(context.Background(), map[record.Partition]recovery.Position{p.id: target}) // resetStored tells.
		store.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ordering = false
	}()
}

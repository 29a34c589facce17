package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// failBrokers is the seed's one fault of brokers. With more, some broker would always
// be down, and the checker would excuse every failed commit.
func (in injector) failBrokers() {
	c, kind := in.cluster, in.scenario.brokerFault
	if kind == check.UncleanElection {
		in.electUncleanly(in.topics[2])
		return
	}
	id := c.coordinator(in.t)
	if kind == check.RestartBroker || kind == check.KillBroker || kind == check.FreezeBroker {
		id = nextBroker(id)
	}
	in.during(check.Fault{Kind: kind, Pod: check.AllPods}, func() {
		switch kind {
		case check.RestartBroker, check.RestartCoordinator:
			c.StopBroker(id)
			c.StartBroker(id)
		case check.KillBroker, check.KillCoordinator:
			c.KillBroker(id)
			c.StartBroker(id)
		case check.TwoBrokersDown:
			in.takeDownTwo(1 + in.IntN(brokerCount))
		default:
			// Some freezes outlast the broker's session, and some only the members'.
			defer c.freeze(id)()
			time.Sleep(in.between(shortSession, 3*shortSession))
		}
	})
}

// awaitReplicas returns once the faults have ended and the offsets topic is in sync. Kafka 2.8 can
// leave it short of replicas for good with every broker up, and then no group works. The brokers
// are restarted as an operator would, and that is one more fault.
func (r *run) awaitReplicas(faultsEnded context.Context) {
	const patience = 20 * time.Second
	for inSyncAt := time.Now(); ; time.Sleep(time.Second) {
		switch {
		case r.cluster.inSync(r.t):
			if inSyncAt = time.Now(); faultsEnded.Err() != nil {
				return
			}
		case time.Since(inSyncAt) > patience:
			r.t.Logf("at %v, Kafka has left %s out of sync for %v, so its brokers are restarted", r.now(), offsetsTopic, patience)
			r.during(check.Fault{Kind: check.KillCoordinator, Pod: check.AllPods}, func() {
				for id := 1; id <= brokerCount; id++ {
					r.cluster.KillBroker(id)
					r.cluster.StartBroker(id)
				}
			})
			inSyncAt = time.Now()
		}
	}
}

func nextBroker(id int) int { return id%brokerCount + 1 }

// takeDownTwo leaves too few replicas for any write, commits included.
func (in injector) takeDownTwo(id int) {
	in.cluster.StopBroker(id)
	in.cluster.KillBroker(nextBroker(id))
	var starting sync.WaitGroup
	for _, id := range []int{id, nextBroker(id)} {
		starting.Go(func() { in.cluster.StartBroker(id) })
	}
	starting.Wait()
}

// createUnsafeTopic makes a topic that allows unclean elections. Its two replicas
// are not on the coordinator, so that commits go on while one is away.
func (r *run) createUnsafeTopic(name string, partitions int32) {
	leader := nextBroker(r.cluster.coordinator(r.t))
	spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1, Configs: []kmsg.CreateTopicsRequestTopicConfig{
		{Name: "unclean.leader.election.enable", Value: new("true")}, {Name: "min.insync.replicas", Value: new("1")},
	}}
	for p := range partitions {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: []int32{int32(leader), int32(nextBroker(leader))}})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, spec)
	response, err := request.RequestWith(bed.Context(r.t), r.cluster.Client)
	bed.Must(r.t, err)
	bed.Must(r.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// electUncleanly stops the follower until the group has read records that only the leader
// has. It then freezes the leader, so that the follower comes back to lead without them.
func (in injector) electUncleanly(tp *topic) {
	tp.busy.Lock()
	defer tp.busy.Unlock()
	first := in.cluster.partitions(in.t, tp.name)[0]
	leader, follower := first.Replicas[0], first.Replicas[1]
	if first.Leader != leader {
		leader, follower = follower, leader
	}
	in.during(check.Fault{Kind: check.UncleanElection, Pod: check.AllPods, Log: tp.log(0)}, func() {
		in.cluster.StopBroker(int(follower))
		in.awaitSoleReplica(tp, leader)
		in.awaitNewCommit(tp, 2*shortSession)
		tp.stopFeeding()
		tp.readBack()
		before := in.now()
		defer in.cluster.freeze(int(leader))()
		in.cluster.StartBroker(int(follower))
		in.awaitSoleReplica(tp, follower)
		tp.noteTruncations(before)
		// The producer learns of the new leader before the old one can take its records.
		tp.startFeeding()
		time.Sleep(time.Second)
	})
}

// awaitSoleReplica waits until the broker leads every partition, with no other in sync.
func (r *run) awaitSoleReplica(tp *topic, id int32) {
	admin := kadm.NewClient(r.newClient())
	defer admin.Close()
	attempt(r.t, func(ctx context.Context) error {
		topics, err := admin.ListTopics(ctx, tp.name)
		for p := range tp.partitions {
			if found := topics[tp.name].Partitions[p]; found.Leader != id || len(found.ISR) != 1 {
				return errors.Join(err, fmt.Errorf("broker %d does not lead alone: %+v", id, found))
			}
		}
		return nil
	})
}

// awaitNewCommit waits until the group commits a record that is written from now on.
// Other faults may keep it from that, so it gives up after the limit.
func (r *run) awaitNewCommit(tp *topic, limit time.Duration) {
	admin := kadm.NewClient(r.newClient())
	defer admin.Close()
	ends := r.ends(tp.name, tp.partitions)
	ctx, cancel := context.WithTimeout(r.t.Context(), limit)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(feedInterval) {
		commits, _ := admin.FetchOffsets(ctx, r.group) // A failure gives none.
		for partition, commit := range commits[tp.name] {
			if commit.At > ends[partition] {
				return
			}
		}
	}
}

// noteTruncations moves the records that the topic has lost to the removed parts of its logs.
func (tp *topic) noteTruncations(at check.Time) {
	r := tp.run
	tp.read = r.ends(tp.name, tp.partitions)
	r.mu.Lock()
	defer r.mu.Unlock()
	h := &r.history
	for partition, end := range tp.read {
		log := tp.log(partition)
		if cut := slices.IndexFunc(h.Records[log], func(record check.Record) bool { return record.Offset >= end }); cut >= 0 {
			h.Records[log], h.Records[log.RemovedPart()] = h.Records[log][:cut:cut], h.Records[log][cut:]
			h.Truncations = append(h.Truncations, check.Truncation{At: at, Log: log, Offset: end})
		}
	}
	if len(h.Truncations) == 0 {
		r.t.Error("the unclean election removed no record")
	}
}

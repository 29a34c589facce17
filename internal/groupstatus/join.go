// Package groupstatus shows a consumer group as one thing. It joins what Kafka knows with
// the pods' reports, and says what is wrong, since when and what to do. Join does no I/O.
package groupstatus

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/report"
)

// flowingFor is how long after its commit last moved a partition without lag still counts as flowing.
const flowingFor = 15 * time.Second

// Evidence is all that is known of a group.
type Evidence struct {
	Settings config.Subscription
	Now      time.Time
	Kafka    Reading
	Stored   Stored
	// Own is the report of the sidecar that answers, and OwnPartitions what that reads. Both
	// are nil in a shell.
	Own           *report.Received
	OwnPartitions []*pb.PartitionStatus
}

// group is Evidence that has been put in order.
type group struct {
	Evidence
	// view has only what the answering sidecar knows of its own partitions when Kafka gave none.
	view    *KafkaView
	members []*member
	owners  map[record.Partition]*member
	// ownFlowing holds the partitions that the answering sidecar knows to be flowing.
	ownFlowing map[record.Partition]bool
	// exited holds the last reports of sidecars that have ended with an error.
	exited []report.Received
}

// Join makes the answer of `sidecar group status` and of the API.
func Join(e Evidence) *pb.GroupStatusResponse {
	g := &group{Evidence: e, view: e.Kafka.View, ownFlowing: map[record.Partition]bool{}}
	for _, p := range e.OwnPartitions {
		g.ownFlowing[partitionOf(p)] = p.GetState() == pb.PartitionStatus_STATE_FLOWING
	}
	status := &pb.GroupStatusResponse{Group: e.Settings.Group, Time: timestamppb.New(e.Now), Paused: e.Stored.Paused}
	if g.view == nil {
		g.view = &KafkaView{Partitions: map[record.Partition]Standing{}}
		for _, p := range e.OwnPartitions {
			g.view.Partitions[partitionOf(p)] = Standing{Committed: p.Committed, End: p.LogEnd, Lag: p.Lag}
		}
	} else {
		status.KafkaTime, status.Lag = timestamppb.New(g.view.Time), g.lag(g.view.sorted())
	}
	g.findMembers()
	troubles := g.findTroubles()

	status.Rebalancing, status.Missing, status.Partitions = g.rebalancing(), g.missing(), g.partitions(troubles)
	for _, t := range troubles {
		status.Troubles = append(status.Troubles, g.explain(t))
	}
	for _, m := range g.members {
		status.Members = append(status.Members, g.describe(m, troubles))
	}
	g.addFigures(status)
	status.Health = health(status)
	return status
}

func health(status *pb.GroupStatusResponse) pb.GroupStatusResponse_Health {
	worst := pb.Trouble_SEVERITY_UNSPECIFIED
	for _, t := range status.GetTroubles() {
		worst = max(worst, t.GetSeverity())
	}
	switch {
	case worst == pb.Trouble_SEVERITY_CRITICAL:
		return pb.GroupStatusResponse_HEALTH_CRITICAL
	case worst == pb.Trouble_SEVERITY_WARNING:
		return pb.GroupStatusResponse_HEALTH_WARNING
	case len(status.GetMissing()) > 0:
		return pb.GroupStatusResponse_HEALTH_UNKNOWN
	}
	return pb.GroupStatusResponse_HEALTH_OK
}

func (g *group) rebalancing() bool {
	return g.view.Group != nil && len(g.view.Group.Members) > 0 && !g.view.Group.Stable
}

// missing says what cannot be seen, in sentences without their full stop.
func (g *group) missing() []string {
	missing := slices.Clone(g.view.Missing)
	if g.Kafka.View == nil {
		return []string{"Without Kafka the other pods' states, the commits and the lag are not up to date"}
	}
	if why := g.Stored.Unavailable; why != "" {
		return append(missing, "The pods' reports cannot be read, so their states and what holds them up are not known: "+why)
	}
	var silent []string
	for _, m := range g.members {
		if m.report == nil {
			silent = append(silent, m.name)
		}
	}
	if len(silent) > 0 {
		missing = append(missing, "There is no report from "+listPods(silent)+
			", as from a sidecar that has just joined, is of the first release or cannot write to the checkpoint topic")
	}
	if n := g.Stored.Unreadable; n > 0 {
		missing = append(missing, "The checkpoint topic has "+count(n, "report")+" that this release cannot read")
	}
	if unowned := g.unowned(); g.fixed() && len(unowned) > 0 {
		missing = append(missing, "No sidecar reports that it reads "+record.ListBriefly(unowned))
	}
	return missing
}

func (g *group) partitions(troubles []*trouble) (all []*pb.GroupPartition) {
	worst := map[record.Partition]*trouble{}
	for _, t := range slices.Backward(troubles) {
		for _, p := range t.partitions {
			worst[p] = t
		}
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(g.view.Partitions)), maps.Keys(g.owners))
	slices.SortFunc(known, record.Partition.Compare)
	for _, p := range slices.Compact(known) {
		s := g.view.Partitions[p]
		row := &pb.GroupPartition{Topic: p.Topic, Partition: p.Number, State: g.stateOf(p), Committed: s.Committed, LogEnd: s.End, Lag: s.Lag}
		if owner := g.owners[p]; owner != nil {
			row.Pod = owner.name
		}
		if t := worst[p]; t != nil {
			row.State, row.Severity, row.Since = wordingOf(t.kind).state, t.severity, timestamp(t.since)
		}
		all = append(all, row)
	}
	return all
}

// stateOf is the state of a partition that no trouble names.
func (g *group) stateOf(p record.Partition) pb.PartitionStatus_State {
	owner, lag := g.owners[p], g.view.Partitions[p].Lag
	switch {
	case owner == nil || !owner.current() || owner.hasUnlistedTrouble():
		return pb.PartitionStatus_STATE_UNSPECIFIED
	case g.Stored.Paused:
		return pb.PartitionStatus_STATE_PAUSED
	case owner.report.State.Proto() == pb.SubscriptionStatus_STATE_DRAINING:
		return pb.PartitionStatus_STATE_DRAINING
	case lag == nil:
		return pb.PartitionStatus_STATE_UNSPECIFIED
	case *lag > 0, g.ownFlowing[p], g.Now.Sub(g.view.Partitions[p].MovedAt) < flowingFor, g.Now.Sub(g.Stored.Checkpoints[p].Written) < flowingFor:
		return pb.PartitionStatus_STATE_FLOWING
	}
	return pb.PartitionStatus_STATE_IDLE
}

// lag is nil unless there are partitions and that of each is known.
func (g *group) lag(partitions []record.Partition) *int64 {
	if len(partitions) == 0 {
		return nil
	}
	var sum int64
	for _, p := range partitions {
		lag := g.view.Partitions[p].Lag
		if lag == nil {
			return nil
		}
		sum += *lag
	}
	return &sum
}

// addFigures sums up the recoveries, parked records and dead letters that the members report.
func (g *group) addFigures(status *pb.GroupStatusResponse) {
	var allParked report.Parked
	var countedAt time.Time
	for _, m := range g.members {
		if m.report == nil {
			continue
		}
		allParked = allParked.Plus(m.report.Parked)
		if letters := m.report.DeadLetters; letters != nil && m.current() && m.report.WrittenAt.After(countedAt) {
			status.DeadLettersPending, status.DeadLettersPendingByReason, countedAt = &letters.Pending, letters.ByReason, m.report.WrittenAt
		}
		for _, r := range m.report.Recoveries {
			status.Recoveries = append(status.Recoveries, &pb.Recovery{
				Time: timestamppb.New(r.Time), Topic: r.Topic, Partition: r.Partition, Cause: r.Cause, OldOffset: r.From, NewOffset: r.To,
				OffsetsLost: r.Lost, OffsetsReplayed: r.Replayed, Detail: r.Detail,
			})
		}
	}
	status.Parked = parked(allParked)
	slices.SortStableFunc(status.Recoveries, func(a, b *pb.Recovery) int { return a.GetTime().AsTime().Compare(b.GetTime().AsTime()) })
}

func parked(p report.Parked) *pb.ParkedSummary {
	if p.Count == 0 {
		return nil
	}
	return &pb.ParkedSummary{Count: p.Count, OldestTime: timestamp(p.Oldest), NextDueTime: timestamp(p.NextDue)}
}

func partitionOf(p *pb.PartitionStatus) record.Partition {
	return record.Partition{Topic: p.GetTopic(), Number: p.GetPartition()}
}

// timestamp leaves a time that is not known unset.
func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

package worker

import (
	"context"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// checkInheritance is for a static member of a classic group. When it returns,
// Kafka gives it its old partitions without a rebalance, even if its topics have
// changed or its former self ended halfway through a rebalance.
func (c *connection) checkInheritance(ctx context.Context) {
	if c.describeGroup == nil || len(c.settings.Partitions) > 0 {
		return
	}
	// A partition that is on its way to another member has no owner for this long.
	handOver := c.settings.DrainTimeout + releasePatience
	var suspects []record.Partition
	// A leave can be lost on its way, and some misfits no rebalance mends.
	rebalancesLeft := 3
	for wait := watchInterval; sleep(ctx, wait, nil); {
		if !c.roster.hasJoined() {
			c.problems.clear(inheritanceProblem)
			continue
		}
		wait = handOver
		group, err := c.describeGroup(ctx)
		if err != nil && ctx.Err() == nil {
			c.problems.set(inheritanceProblem, "cannot check that every partition has a reader: "+connect.Explain(err))
		}
		if err != nil || !group.Stable {
			continue
		}
		misfits := misassigned(c.lookout.countsByTopic(), group, c.roster.partitions())
		lasting := slices.DeleteFunc(suspects, func(p record.Partition) bool { return !slices.Contains(misfits, p) })
		if suspects = misfits; len(lasting) == 0 {
			c.problems.clear(inheritanceProblem)
			if len(misfits) == 0 {
				return
			}
			continue
		}
		if rebalancesLeft == 0 {
			c.problems.set(inheritanceProblem, "the group gives "+briefly(lasting)+" to no member that reads their topic; check that all members have the same topics and rights")
			continue
		}
		c.log.Warn("rejoining the group, since its assignment does not fit the topics", "partitions", briefly(lasting))
		rebalancesLeft--
		c.rebalanceWanted.Send()
	}
}

// misassigned lists the partitions that nobody owns, and those that this member
// owns although it does not read their topic.
func misassigned(topics fetch.PartitionCounts, group cluster.Group, own []record.Partition) (misfits []record.Partition) {
	owned := map[record.Partition]bool{}
	for _, member := range group.Members {
		for _, p := range member.Partitions {
			owned[p] = true
		}
	}
	for topic, count := range topics {
		for number := range int32(count) {
			if p := (record.Partition{Topic: topic, Number: number}); !owned[p] {
				misfits = append(misfits, p)
			}
		}
	}
	for _, p := range own {
		if _, read := topics[p.Topic]; !read {
			misfits = append(misfits, p)
		}
	}
	return misfits
}

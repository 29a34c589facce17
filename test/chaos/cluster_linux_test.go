package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const (
	brokerCount, podCount = 3, 3
	offsetsTopic          = "__consumer_offsets"
	brokerHost, proxyHost = "127.0.0.1", "127.0.0.2"
)

// cluster is the brokers, which the seeds of a run share. Each pod has a listener
// of its own, advertised at the same port of proxyHost, where its proxies are.
type cluster struct {
	*bed.Broker
	// sessionTimeout is that of every group.
	sessionTimeout time.Duration
}

func listenerOf(pod int) string { return fmt.Sprint("POD", pod) }

func startCluster(t *testing.T, sessionTimeout time.Duration) *cluster {
	bed.NeedKafka(t)
	// Kafka fills an advertised port of 0 in with the one that it bound.
	listeners, advertised := map[string]string{}, []string{"ADMIN://" + brokerHost + ":0"}
	for pod := range podCount {
		listeners[listenerOf(pod)] = "PLAINTEXT"
		advertised = append(advertised, listenerOf(pod)+"://"+proxyHost+":0")
	}
	c := &cluster{sessionTimeout: sessionTimeout, Broker: bed.Private(t, bed.BrokerOptions{
		Brokers: brokerCount, Listeners: listeners, JVMOptions: []string{"-Xmx384m"},
		Properties: map[string]string{
			"advertised.listeners":                     strings.Join(advertised, ","),
			"min.insync.replicas":                      "2",
			"default.replication.factor":               "3",
			"transaction.state.log.replication.factor": "3",
			"transaction.state.log.min.isr":            "2",
			"group.consumer.heartbeat.interval.ms":     "300",
			"group.consumer.session.timeout.ms":        fmt.Sprint(sessionTimeout.Milliseconds()),
			"auto.leader.rebalance.enable":             "false",
			"broker.heartbeat.interval.ms":             "300",
			"broker.session.timeout.ms":                fmt.Sprint((2 * sessionTimeout).Milliseconds()),
			"replica.fetch.backoff.ms":                 "100",
			"num.network.threads":                      "1",
			"num.io.threads":                           "4",
		},
	})}
	c.coordinator(t) // The first question creates the offsets topic.
	return c
}

// attempt repeats a request that faults may make fail.
func attempt(t *testing.T, request func(context.Context) error) {
	t.Helper()
	bed.Until(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		return request(ctx)
	})
}

func (c *cluster) partitions(t *testing.T, topic string) (partitions kadm.PartitionDetails) {
	attempt(t, func(ctx context.Context) error {
		topics, err := c.Admin.ListTopicsWithInternal(ctx, topic)
		partitions = topics[topic].Partitions
		return errors.Join(err, topics.Error())
	})
	return partitions
}

// coordinator is the same for all groups, since the offsets topic has one partition.
func (c *cluster) coordinator(t *testing.T) (id int) {
	attempt(t, func(ctx context.Context) error {
		found := c.Admin.FindGroupCoordinators(ctx, "any")["any"]
		id = int(found.NodeID)
		return found.Err
	})
	return id
}

// moveLeaders has another replica lead each partition of the topic, if one is in sync.
func (c *cluster) moveLeaders(t *testing.T, topic string, random *rand.Rand) {
	var order kadm.AlterPartitionAssignmentsReq
	var moved kadm.TopicsSet
	for _, p := range c.partitions(t, topic).Sorted() {
		next := max(p.Leader, 1) + random.Int32N(brokerCount-1)
		order.Assign(topic, p.Partition, []int32{next%brokerCount + 1, (next+1)%brokerCount + 1, (next+2)%brokerCount + 1})
		moved.Add(topic, p.Partition)
	}
	attempt(t, func(ctx context.Context) error {
		altered, err := c.Admin.AlterPartitionAssignments(ctx, order)
		if err = errors.Join(err, altered.Error()); err != nil {
			return err
		}
		elected, err := c.Admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, moved)
		for _, result := range elected[topic] {
			if !errors.Is(result.Err, kerr.ElectionNotNeeded) && !errors.Is(result.Err, kerr.PreferredLeaderNotAvailable) {
				err = errors.Join(err, result.Err)
			}
		}
		return err
	})
}

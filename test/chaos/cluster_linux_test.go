package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/certs"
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
	// caFile is set if each pod has a listener with TLS too.
	caFile string
	// frozen holds the addresses of the brokers that are.
	frozen sync.Map
}

func listenerOf(pod int, tls bool) string {
	if tls {
		return fmt.Sprint("TLS", pod)
	}
	return fmt.Sprint("POD", pod)
}

func startCluster(t *testing.T, sessionTimeout time.Duration) *cluster {
	return newCluster(t, sessionTimeout, false)
}

func newCluster(t *testing.T, sessionTimeout time.Duration, tls bool) *cluster {
	bed.NeedKafka(t)
	// Kafka fills an advertised port of 0 in with the one that it bound.
	listeners, advertised := map[string]string{}, []string{"ADMIN://" + brokerHost + ":0"}
	for pod := range podCount {
		listeners[listenerOf(pod, false)] = "PLAINTEXT"
		if tls {
			listeners[listenerOf(pod, true)] = "SSL"
		}
	}
	for name := range listeners {
		advertised = append(advertised, name+"://"+proxyHost+":0")
	}
	options := bed.BrokerOptions{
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
	}
	c := &cluster{sessionTimeout: sessionTimeout}
	if tls {
		ca := certs.NewCA(t)
		c.caFile = bed.File(t, "ca.pem", ca.CertPEM)
		maps.Copy(options.Properties, map[string]string{
			"ssl.keystore.type": "PKCS12", "ssl.keystore.password": "broker",
			"ssl.keystore.location": bed.File(t, "broker.p12", ca.Issue("broker").KeyStore("broker")),
		})
	}
	c.Broker = bed.Private(t, options)
	c.coordinator(t) // The first question creates the offsets topic.
	return c
}

// restoredFor returns a seed's view of the cluster, once every broker is up and in sync.
func (c *cluster) restoredFor(t *testing.T) *cluster {
	view := &cluster{Broker: c.For(t), sessionTimeout: c.sessionTimeout, caFile: c.caFile}
	for id := range brokerCount {
		view.StartBroker(id + 1)
	}
	bed.Eventually(t, "every broker to be in sync", func() bool { return view.inSync(t) })
	return view
}

func (c *cluster) inSync(t *testing.T) bool {
	return len(c.partitions(t, offsetsTopic)[0].ISR) == brokerCount
}

func (c *cluster) freeze(id int) (thaw func()) {
	addr := strings.Split(c.Addr(), ",")[id-1]
	c.frozen.Store(addr, true)
	resume := c.FreezeBroker(id)
	return sync.OnceFunc(func() { resume(); c.frozen.Delete(addr) })
}

// dial spares the test's own clients the wait for a frozen broker.
func (c *cluster) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if _, frozen := c.frozen.Load(addr); frozen {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the broker is frozen")}
	}
	return (&net.Dialer{}).DialContext(ctx, network, addr)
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

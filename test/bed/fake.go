package bed

import (
	"maps"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kfake"
)

// fakeCluster is the embedded broker.
type fakeCluster struct {
	listeners []string
	options   []kfake.Opt
	running   *kfake.Cluster
}

// newFakeCluster keeps its data in memory when dir is empty.
func newFakeCluster(dir string, options BrokerOptions) (cluster, error) {
	c := &fakeCluster{}
	var ports []int
	for range options.Brokers {
		addr, err := reserveAddr()
		if err != nil {
			return nil, err
		}
		c.listeners = append(c.listeners, addr)
		ports = append(ports, int(netip.MustParseAddrPort(addr).Port()))
	}
	properties := maps.Clone(quickProperties)
	maps.Copy(properties, options.Properties)
	c.options = []kfake.Opt{kfake.Ports(ports...), kfake.ListenFn(listenAgain), kfake.BrokerConfigs(properties)}
	if dir != "" {
		c.options = append(c.options, kfake.DataDir(dir))
	}
	c.options = append(c.options, options.FakeOptions...)
	return c, nil
}

func (c *fakeCluster) addrs() []string { return c.listeners }

func (c *fakeCluster) start() (err error) {
	c.running, err = kfake.NewCluster(c.options...)
	return err
}

func (c *fakeCluster) stop() error {
	c.discard()
	return nil
}

func (c *fakeCluster) discard() {
	if c.running != nil {
		c.running.Close()
		c.running = nil
	}
}

// Fake returns the embedded broker, for injecting faults, and nil on Kafka.
func (b *Broker) Fake() *kfake.Cluster {
	if c, ok := b.cluster.(*fakeCluster); ok {
		return c.running
	}
	return nil
}

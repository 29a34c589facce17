package chaos

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// network is one pod's way to the brokers.
type network struct {
	t       *testing.T
	brokers []string
	// busy is held for the length of a fault.
	busy    sync.Mutex
	proxies []*toxiproxy.Proxy
}

func startNetwork(t *testing.T, brokers string) *network {
	n := &network{t: t, brokers: strings.Split(brokers, ",")}
	n.connect()
	t.Cleanup(n.cut)
	return n
}

func throughProxy(addrs string) string { return strings.ReplaceAll(addrs, brokerHost, proxyHost) }

func (n *network) connect() {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for _, broker := range n.brokers {
		proxy := toxiproxy.NewProxy(server, broker, throughProxy(broker), broker)
		// A child that is being started holds a copy of the former listener for a moment.
		bed.Until(n.t, proxy.Start)
		n.proxies = append(n.proxies, proxy)
	}
}

// cut closes every connection and refuses new ones until connect.
func (n *network) cut() {
	for _, proxy := range n.proxies {
		proxy.Stop()
	}
	n.proxies = nil
}

func (n *network) addToxic(kind, direction, attributes string) {
	for _, proxy := range n.proxies {
		_, err := proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":{%s}}`, kind, direction, attributes)))
		bed.Must(n.t, err)
	}
}

func (n *network) delay(direction string, by, span time.Duration) {
	n.addToxic("latency", direction, fmt.Sprintf(`"latency":%d,"jitter":%d`, by.Milliseconds(), by.Milliseconds()/2))
	time.Sleep(span)
	for _, proxy := range n.proxies {
		proxy.Toxics.ResetToxics(n.t.Context())
	}
}

// swallow drops all that goes in one direction while the connections stay open.
// They are of no use after that, so it ends by resetting them.
func (n *network) swallow(direction string, span time.Duration) {
	n.addToxic("timeout", direction, `"timeout":0`)
	time.Sleep(span)
	n.cut()
	n.connect()
}

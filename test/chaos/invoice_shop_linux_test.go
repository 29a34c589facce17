package chaos

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/audit"
)

const (
	shopSession  = 6 * time.Second
	shopAttempts = 2
)

// shopSettings is what differs between shops.
type shopSettings struct {
	app                  billingApp
	protocol             bed.Protocol
	ordering             string
	exactlyOnce, parking bool
	// binary defaults to the sidecar under test. It gets moreFlags last.
	binary    string
	moreFlags []string
}

func (s shopSettings) String() string {
	return fmt.Sprintf("%s,%s,%s,exactly-once=%t,parking=%t", s.app.name, s.protocol.Name, s.ordering, s.exactlyOnce, s.parking)
}

// shop is one group that decodes and filters orders, and whose app turns them into invoices.
// Only its test's goroutine uses it.
type shop struct {
	shopSettings
	t                 *testing.T
	feed              bed.Feed
	invoices, letters string
	registry          *bed.SchemaRegistry
	schemas           orderSchemas
	pods              []*shopPod
	// ordered is the number of the next order, and podsMade that of the next pod.
	ordered, podsMade int
	history           audit.History
}

// openShop makes the topics, and starts no pod. The broker must belong to t.
func openShop(t *testing.T, broker *bed.Broker, settings shopSettings) *shop {
	// The audit compares these times with those of the commits.
	const stamped = "message.timestamp.type=LogAppendTime"
	s := &shop{
		shopSettings: settings, t: t, registry: bed.Registry(t),
		feed: broker.Feed(orderPartitions), invoices: broker.Topic(2, stamped), letters: broker.Topic(1, stamped),
		history: audit.History{
			ExactlyOnce: settings.exactlyOnce, Ordered: settings.ordering != "none", MaxAttempts: shopAttempts,
			Orders: make([][]audit.Order, orderPartitions),
		},
	}
	if s.parking {
		// Two source partitions share each of its partitions. The audit needs every copy.
		broker.CreateTopic(bed.RetryTopic(s.feed), orderPartitions/2, stamped, "cleanup.policy=compact", "min.compaction.lag.ms=86400000")
	}
	s.changeSchemas()
	return s
}

// shopPod is a sidecar and its app, which keep their addresses when they restart.
type shopPod struct {
	t                           *testing.T
	name, grpcAddr, webhookAddr string
	command                     bed.Command
	sidecar                     *bed.Sidecar
	endApp                      func(syscall.Signal)
}

// addPod gives the sidecar the variables, which are NAME=value pairs.
func (s *shop) addPod(env ...string) *shopPod {
	p := &shopPod{t: s.t, name: fmt.Sprint("pod-", s.podsMade), grpcAddr: bed.FreeAddr(s.t), webhookAddr: bed.FreeAddr(s.t)}
	p.command = bed.Command{Binary: s.binary, Args: s.runArgs(p), Env: append([]string{"POD_NAME=" + p.name}, env...)}
	s.pods, s.podsMade = append(s.pods, p), s.podsMade+1
	p.startSidecar()
	p.endApp = s.app.start(p)
	return p
}

func (s *shop) runArgs(p *shopPod) []string {
	args := bed.WithFastRetries(s.protocol.With(s.feed.Args(
		"--grpc-listen", p.grpcAddr, "--start", "earliest", "--commit-interval", "250ms",
		"--decode", "value", "--schema-registry", s.registry.URL, "--filter", orderFilter,
		"--ordering", s.ordering, "--exactly-once="+strconv.FormatBool(s.exactlyOnce),
		"--dead-letter-topic", s.letters, "--max-attempts", strconv.Itoa(shopAttempts),
		// At the end only bad orders are left, which would make the app seem broken.
		"--max-consecutive-dead-letters", "0",
	)...)...)
	if s.protocol.Name != bed.KIP848.Name {
		args = append(args, "-X", fmt.Sprint("session.timeout.ms=", shopSession.Milliseconds()), "-X", "heartbeat.interval.ms=500")
	}
	if s.parking {
		args = append(args, "--retry-delays", "300ms,1s,1s")
	}
	if s.app.name == webhookBilling.name {
		args = append(args, "--webhook", "http://"+p.webhookAddr, "--reply-topic", s.invoices)
	} else {
		args = append(args, "--publish-topic", s.invoices)
	}
	return slices.Concat([]string{"run"}, args, s.moreFlags)
}

func (p *shopPod) startSidecar() { p.sidecar = p.command.Start(p.t).Listening() }

// endSidecar fails the test if the sidecar has ended by itself, or stops with an error that no fault explains.
func (p *shopPod) endSidecar(sig syscall.Signal) {
	if p.sidecar.Exited() {
		p.t.Fatalf("the sidecar of %s has ended by itself", p.name)
	}
	p.sidecar.Signal(sig)
	if code := p.sidecar.Wait(); code != 0 && sig == syscall.SIGTERM {
		// It says so if a fault of the brokers keeps it from its last commit.
		p.t.Log(p.sidecar.WaitOutput("sidecar: ", "will come again"))
	}
	p.sidecar.Conn.Close()
}

func (p *shopPod) stop() {
	p.endApp(syscall.SIGTERM)
	p.endSidecar(syscall.SIGTERM)
}

// drain admits one that could not make its last commit, which leaves the group all the same.
func (p *shopPod) drain() {
	_, err := p.sidecar.Admin.Drain(bed.Context(p.t), &pb.DrainRequest{})
	if err != nil && !bed.ContainsAll(err.Error(), "drained, but") {
		p.t.Fatalf("%s does not drain: %v", p.name, err)
	}
}

func (p *shopPod) rejoin() {
	_, err := p.sidecar.Admin.Rejoin(bed.Context(p.t), &pb.RejoinRequest{})
	bed.Must(p.t, err)
}

// close lets the group catch up, and stops it.
func (s *shop) close() {
	s.feed.WaitLagZero()
	bed.Eventually(s.t, "the parked orders to be done", s.isIdle)
	for _, p := range s.pods {
		p.stop()
	}
}

// isIdle tells whether each partition has an owner that has found it, with nothing parked.
func (s *shop) isIdle() bool {
	idle := map[int32]bool{}
	for _, pod := range s.pods {
		for _, p := range pod.sidecar.Status().GetPartitions() {
			if p.GetState() != pb.PartitionStatus_STATE_IDLE || p.GetParked() > 0 {
				return false
			}
			idle[p.GetPartition()] = true
		}
	}
	return len(idle) == orderPartitions
}

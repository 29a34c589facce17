package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const (
	ackDeadline  = 2 * time.Second
	drainTimeout = 1500 * time.Millisecond
	// shortSession is a session time-out that a fault can outlast.
	shortSession = 3 * time.Second
	// fixedPartitions takes the place of a group protocol: each pod has --partitions.
	fixedPartitions = "fixed"
)

// scenario is what a seed decides besides its faults.
type scenario struct {
	seed                          int
	transport, ordering, protocol string
	openBatches                   int
	memory, commitInterval        string
	confirmAssignments            bool
	// The records are written, and the faults begin, over the span.
	records int
	span    time.Duration
	// rounds is how often each fault comes that can repeat.
	rounds      int
	brokerFault check.Kind
	// operated adds an operator's commands to the faults, and rolling has the pods
	// change between the first release and this one.
	operated, rolling bool
	// large has some large records, and compresses all.
	tls, large bool
}

// scenarioOf steps through lists whose lengths share no factor, so that a few
// seeds in a row meet every value and many meet every combination.
func scenarioOf(seed int, span time.Duration) scenario {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	s := scenario{
		seed:               seed,
		transport:          nth(seed, "batch", "stream", "consume", "batch", "consume", "binary", "stream"),
		ordering:           nth(seed, "none", "partition", "key"),
		protocol:           nth(seed, "static", "cooperative", "consumer", "eager", "consumer"),
		openBatches:        1,
		memory:             nth(random.Int(), "8MiB", "64MiB"),
		commitInterval:     nth(random.Int(), "100ms", "1s"),
		confirmAssignments: random.IntN(2) == 0,
		records:            *recordCount,
		span:               span,
		rounds:             1,
		brokerFault:        nth(seed, check.RestartBroker, check.KillCoordinator, check.KillBroker, check.RestartCoordinator),
	}
	if s.protocol == "consumer" && !bed.Has(bed.ConsumerProtocol) {
		s.protocol = "cooperative"
	}
	if s.transport == "stream" && s.ordering == "partition" {
		s.openBatches = nth(random.Int(), 1, 4)
	}
	if s.transport == "consume" && s.ordering != "key" {
		s.ordering, s.openBatches = "partition", 4
	}
	if s.transport == "binary" {
		s.records = min(s.records, int(1800*span.Seconds())) // Each is a request.
	}
	return s
}

// widened adds what only TestChaos varies.
func (s scenario) widened(rounds int) scenario {
	s.rounds, s.operated = rounds, true
	s.brokerFault = nth(s.seed, check.UncleanElection, check.KillCoordinator, check.TwoBrokersDown, check.UncleanElection,
		check.FreezeCoordinator, check.KillBroker, check.RestartCoordinator, check.UncleanElection, check.FreezeBroker,
		check.RestartBroker, check.TwoBrokersDown)
	s.tls, s.large, s.rolling = s.seed%4 == 2, s.seed%4 == 3, s.seed%8 == 4
	if s.seed%8 == 0 {
		s.protocol = fixedPartitions
	}
	if s.rolling && s.transport == "consume" {
		s.transport = "stream" // The first release has no Consume.
	}
	return s
}

func (s scenario) isWebhook() bool { return s.transport == "batch" || s.transport == "binary" }

// traits name what the seed puts to the test.
func (s scenario) traits() []string {
	traits := []string{"app: " + s.transport, "group: " + s.protocol, "ordering: " + s.ordering}
	add := func(holds bool, trait string) {
		if holds {
			traits = append(traits, trait)
		}
	}
	add(s.openBatches > 1, "several open batches")
	add(s.tls, "TLS")
	add(s.large, "large and compressed records")
	add(s.rolling, "rolling between releases")
	return traits
}

func nth[T any](n int, choices ...T) T { return choices[n%len(choices)] }

// due is how many records are to be written by a time, if the span begins at from. Outside
// it a trickle goes on, for the group's start and for the faults that take longer.
func (s scenario) due(from, now time.Duration) int {
	const trickle = 20
	within := min(max(now-from, 0), s.span)
	return int(float64(s.records) * float64(within+(now-within)/trickle) / float64(s.span))
}

func (s scenario) String() string {
	return fmt.Sprintf("seed %d (%s, %s, commits every %s, %s)", s.seed, strings.Join(s.traits(), ", "), s.memory, s.commitInterval, s.brokerFault)
}

// flags are those that the scenario decides for the pod's sidecar.
func (s scenario) flags(p *pod) []string {
	flags := []string{
		"--ordering", s.ordering, "--memory", s.memory, "--commit-interval", s.commitInterval,
		"--ack-deadline", ackDeadline.String(), "--drain-timeout", drainTimeout.String(), "--leave-after", "2s",
		"--backoff-min", "10ms", "--backoff-max", "200ms", "--start", "earliest",
		"-X", "reconnect.backoff.max.ms=500",
	}
	if s.openBatches > 1 && s.transport == "stream" {
		flags = append(flags, "--max-open-batches", fmt.Sprint(s.openBatches))
	}
	if s.isWebhook() {
		flags = append(flags, "--webhook", "http://"+p.webhookAddr, "--webhook-format", s.transport)
	}
	if s.tls {
		// The certificate is for the brokers' own address, and not the proxies'.
		flags = append(flags, "-X", "security.protocol=ssl", "-X", "ssl.ca.location="+p.run.cluster.caFile, "-X", "ssl.endpoint.identification.algorithm=none")
	}
	switch s.protocol {
	case fixedPartitions:
		return append(flags, "--partitions", fmt.Sprint(p.id))
	case "consumer":
		return append(flags, "-X", "group.protocol=consumer")
	case "eager":
		flags = append(flags, "-X", "partition.assignment.strategy=roundrobin")
	case "static":
		flags = append(flags, "-X", fmt.Sprint("group.instance.id=pod-", p.id))
	}
	return append(flags, "-X", fmt.Sprint("session.timeout.ms=", p.run.cluster.sessionTimeout.Milliseconds()), "-X", "heartbeat.interval.ms=300")
}

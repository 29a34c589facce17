package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"syscall"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/audit"
)

const transactionsTopic = "__transaction_state"

// shopInjector brings faults on one shop, one after another.
type shopInjector struct {
	*shop
	*rand.Rand
}

type shopFault struct {
	name string
	do   func(shopInjector)
}

var (
	shopKill   = shopFault{"kill sidecar", shopInjector.killSidecar}
	shopFaults = []shopFault{
		shopKill, shopKill,
		{"freeze sidecar", shopInjector.freezeSidecar},
		{"scale", shopInjector.scale},
		{"drain", shopInjector.drain},
		{"kill app", func(in shopInjector) { in.restartApp(syscall.SIGKILL) }},
		{"stop app", func(in shopInjector) { in.restartApp(syscall.SIGTERM) }},
		{"move group coordinator", func(in shopInjector) { in.moveLeaders(offsetsTopic) }},
		{"move transaction coordinator", func(in shopInjector) { in.moveLeaders(transactionsTopic) }},
		{"move leaders", func(in shopInjector) { in.moveLeaders(in.topics()...) }},
		{"registry down", shopInjector.stopRegistry},
		{"registry slow", shopInjector.slowRegistry},
		{"registry 5xx", shopInjector.failRegistry},
	}
)

// inject spreads the orders over the faults, in the seed's order, and makes one replay meanwhile.
func (in shopInjector) inject(faults []shopFault, orders int) {
	finishReplay, replayAt := func() {}, in.IntN(len(faults))
	for i, n := range in.Perm(len(faults)) {
		in.orderAndAwaitWork(max((i+1)*orders/len(faults)-in.ordered, orderKeys))
		if i == replayAt {
			finishReplay = in.startReplay()
		}
		in.t.Log(time.Now().Format("15:04:05.000 "), faults[n].name)
		faults[n].do(in)
	}
	finishReplay()
}

// orderAndAwaitWork returns when the app is in the middle of its orders. It lets no backlog
// build up, which would be worked off after the faults. Aborted invoices count too.
func (s *shop) orderAndAwaitWork(count int) {
	written := func() (sum int) {
		for _, end := range s.feed.Broker.Ends(s.invoices) {
			sum += int(end)
		}
		return sum
	}
	enough := max(written()+count/5, s.ordered*9/10)
	s.order(count)
	bed.Reach(s.t, "invoices", enough, written)
}

// pause sleeps for up to so long.
func (in shopInjector) pause(most time.Duration) { time.Sleep(time.Duration(in.Int64N(int64(most)))) }

// takeTurn returns the pod that has been left alone for longest, which is the likeliest to have partitions.
func (in shopInjector) takeTurn() *shopPod {
	p := in.pods[0]
	in.pods = append(in.pods[1:], p)
	return p
}

// killSidecar leaves the app running. The next sidecar has the same transactional id.
func (in shopInjector) killSidecar() {
	p := in.takeTurn()
	p.endSidecar(syscall.SIGKILL)
	in.pause(time.Second)
	p.startSidecar()
}

// freezeSidecar lasts beyond the session, and sometimes beyond the transaction's time-out too.
func (in shopInjector) freezeSidecar() {
	p := in.takeTurn()
	p.sidecar.Freeze()
	time.Sleep(shopSession + time.Second)
	in.pause(5 * time.Second)
	p.sidecar.Thaw()
}

func (in shopInjector) scale() {
	oldest := in.pods[0]
	in.pods = in.pods[1:]
	in.addPod()
	in.pause(2 * time.Second)
	oldest.endSidecar(syscall.SIGTERM)
	oldest.endApp(syscall.SIGTERM)
}

func (in shopInjector) drain() {
	p := in.takeTurn()
	p.drain()
	in.pause(time.Second)
	p.rejoin()
}

func (in shopInjector) restartApp(sig syscall.Signal) {
	p := in.takeTurn()
	p.endApp(sig)
	in.pause(time.Second)
	p.endApp = in.app.start(p)
}

func (in shopInjector) moveLeaders(topics ...string) {
	c := &cluster{Broker: in.feed.Broker}
	for _, topic := range topics {
		c.moveLeaders(in.t, topic, in.Rand)
	}
}

// needRegistry adds orders in new schemas, and lets them wait.
func (in shopInjector) needRegistry() {
	in.changeSchemas()
	in.order(orderKeys)
	time.Sleep(time.Second)
	in.pause(2 * time.Second)
}

func (in shopInjector) stopRegistry() {
	in.registry.Stop()
	in.needRegistry()
	in.registry.Start()
}

// slowRegistry sometimes outlasts the five seconds that a request has.
func (in shopInjector) slowRegistry() {
	in.registry.Delay(nth(in.Int(), 2*time.Second, 4*time.Second, 6*time.Second))
	in.needRegistry()
	in.registry.Delay(0)
}

func (in shopInjector) failRegistry() {
	in.registry.FailWith(nth(in.Int(), http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable))
	in.needRegistry()
	in.registry.FailWith(0)
}

// startReplay goes through the checkpoint topic, so the replay outlives any pod.
func (in shopInjector) startReplay() (finish func()) {
	const most = 150
	r := audit.Replay{Partition: in.IntN(orderPartitions)}
	r.First = in.IntN(len(in.history.Orders[r.Partition]))
	r.End = min(r.First+most, len(in.history.Orders[r.Partition]))
	in.history.Replays = append(in.history.Replays, r)
	command := bed.Command{Binary: in.binary, Args: append([]string{"replay"}, in.feed.Args(
		"--since", "earliest", "--only", fmt.Sprint(in.feed.Topic, "/", r.Partition),
		"--where", fmt.Sprintf("offset >= %d && offset < %d", r.First, r.End),
	)...)}
	replay := command.Start(in.t)
	return func() {
		// It asks for that when a killed broker led the checkpoint topic.
		if replay.Wait() != 0 && bed.ContainsAll(replay.Stderr(), "the checkpoint topic stopped answering", "give it again") {
			in.t.Log("the replay has lost touch with Kafka, and is given again")
			replay = command.Start(in.t)
		}
		replay.WaitExit(0)
	}
}

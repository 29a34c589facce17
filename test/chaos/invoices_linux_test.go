package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/audit"
)

var (
	orderCount  = flag.Int("orders", 0, "run TestInvoices with this many orders in each seed")
	billingOnly = flag.String("apps", "", "the apps of TestInvoices, with spaces between them; all if empty")
)

// TestInvoices checks the promises about decoding, filters, parking, replays, outputs and transactions.
func TestInvoices(t *testing.T) {
	if *orderCount == 0 {
		t.Skip("run make chaos-publish")
	}
	for _, name := range strings.Fields(*billingOnly) {
		if !slices.ContainsFunc(billingApps, func(a billingApp) bool { return a.name == name }) {
			t.Fatalf("there is no app %q: use webhook, receive, go, python, asyncio or typescript", name)
		}
	}
	bed.Binary(t)
	c := startCluster(t, shopSession)
	// This makes the transactions' log, whose leader the faults move.
	attempt(t, func(ctx context.Context) error {
		_, _, err := c.NewClient(kgo.TransactionalID("first")).ProducerID(ctx)
		return err
	})
	total, began := &invoiceTotals{faults: map[string]int{}}, time.Now()
	seeds := max(*seedCount, 1)
	for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runShops(t, c.For(t), seed, total) }) {
			t.Logf("repeat with: make chaos-publish SEED=%d SEEDS=1 ORDERS=%d", seed, *orderCount)
		}
	}
	t.Logf("TOTAL: %d seeds in %v\n%v", seeds, time.Since(began).Round(time.Second), total)
}

// shopSettingsOf steps through lists whose lengths share no factor, so that a few seeds in
// a row give each app every value.
func shopSettingsOf(seed, app int) shopSettings {
	n := seed + app
	s := shopSettings{
		app:         billingApps[app],
		protocol:    nth(n, bed.Eager, bed.Cooperative, bed.KIP848),
		exactlyOnce: nth(n, false, true, true, true),
		ordering:    nth(n, "partition", "key", "key", "none", "key"),
	}
	s.parking = s.ordering != "partition"
	if s.ordering == "partition" && s.app.name == receiveBilling.name {
		s.ordering = "key" // It answers the records of a batch in any order.
	}
	if len(bed.Offered(s.protocol)) == 0 {
		s.protocol = bed.Cooperative
	}
	return s
}

// runShops runs one shop for each app, side by side. So each also meets the coordinators'
// moves that the others make, and the death of a broker.
func runShops(t *testing.T, broker *bed.Broker, seed int, total *invoiceTotals) {
	var (
		running, opening, working sync.WaitGroup
		commits                   map[string][]audit.Commit
		commitsRead               = make(chan struct{})
	)
	defer running.Wait()
	defer close(commitsRead)
	for i, app := range billingApps {
		if only := strings.Fields(*billingOnly); len(only) > 0 && !slices.Contains(only, app.name) {
			continue
		}
		opening.Add(1)
		working.Add(1)
		opened, closed, settings := sync.OnceFunc(opening.Done), sync.OnceFunc(working.Done), shopSettingsOf(seed, i)
		running.Go(func() {
			defer opened()
			defer closed()
			t.Run(settings.String(), func(t *testing.T) {
				s := openShop(t, broker.For(t), settings)
				s.addPod()
				s.addPod()
				s.orderAndAwaitWork(orderKeys)
				opened()
				shopInjector{s, rand.New(rand.NewPCG(uint64(seed), uint64(i)))}.inject(shopFaults, *orderCount*app.percent/100)
				s.close()
				closed()
				<-commitsRead
				total.add(s.judge(commits), shopFaults...)
				attempt(t, func(ctx context.Context) error { _, err := broker.Admin.DeleteTopics(ctx, s.topics()...); return err })
			})
		})
	}
	opening.Wait()
	total.add(audit.Tally{}, shopFault{name: killCoordinator(t, broker, seed)})
	working.Wait()
	commits = shopCommits(t, broker)
}

// killCoordinator returns the fault's name, once the broker is back.
func killCoordinator(t *testing.T, broker *bed.Broker, seed int) string {
	time.Sleep(time.Duration(1+seed%3) * shopSession)
	name, topic := "kill group coordinator", offsetsTopic
	if seed%2 == 1 {
		name, topic = "kill transaction coordinator", transactionsTopic
	}
	var leader int
	bed.Eventually(t, "a leader of "+topic, func() bool {
		leader = int((&cluster{Broker: broker}).partitions(t, topic)[0].Leader)
		return leader > 0
	})
	t.Log(time.Now().Format("15:04:05.000 "), name)
	broker.KillBroker(leader)
	time.Sleep(shopSession)
	broker.StartBroker(leader)
	return name
}

// invoiceTotals is safe for concurrent use.
type invoiceTotals struct {
	mu     sync.Mutex
	faults map[string]int
	tally  audit.Tally
}

func (t *invoiceTotals) add(tally audit.Tally, faults ...shopFault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.Add(tally)
	for _, f := range faults {
		t.faults[f.name]++
	}
}

func (t *invoiceTotals) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var sum int
	var kinds []string
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		sum, kinds = sum+t.faults[name], append(kinds, fmt.Sprint(name, " ", t.faults[name]))
	}
	return fmt.Sprintf("%d faults: %s\n%v", sum, strings.Join(kinds, ", "), t.tally)
}

package chaos

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/audit"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const moduleRoot = "../.."

// mutant is the sidecar broken on purpose, by code put in after one line of its source.
type mutant struct {
	name, file, after, insert string
	// breaks holds the rules that the checker must find broken, among others.
	breaks []check.Rule
	// failsAudit, if set, has it run in a shop instead, and the audit must find one of these rules broken.
	failsAudit  []audit.Rule
	exactlyOnce bool
}

var mutants = []mutant{{
	name:  "commit-on-delivery",
	file:  "internal/dispatch/commit_snapshot.go",
	after: "func (l *Lane) SnapshotToCommit() Snapshot {",
	insert: `
		s := l.soundSnapshot()
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, dl := range l.ledger.Deliveries() {
			s.Offset, s.Done = max(s.Offset, dl.Offset(dl.Len()-1)+1), nil
		}
		return s
	}
	func (l *Lane) soundSnapshot() Snapshot {`,
	breaks: []check.Rule{check.SafeCommit},
}, {
	name:  "no-fencing",
	file:  "internal/dispatch/lane.go",
	after: "token: newToken()",
	// Every lane of a partition gets the same token. The topics differ in their last letter.
	insert: `&(1<<63) | token(p.Topic[len(p.Topic)-1])<<32 | token(p.Number)`,
	breaks: []check.Rule{check.Fenced, check.SafeCommit},
}, {
	name:   "no-checkpoint",
	file:   "internal/checkpoint/write.go",
	after:  "func (s *Store) Write(ctx context.Context, checkpoints []recovery.Checkpoint) error {",
	insert: `checkpoints = nil`,
	breaks: []check.Rule{check.Forward},
}, {
	name:  "commit-before-copy",
	file:  "internal/ack/parking.go",
	after: "l.refuseLateVerdicts(e)\n\tl.order.passOn(e)",
	insert: `
		if e.Origin == nil {
			l.leave(e)
		}`,
	// If the kill comes before the copies, they are not late but missing.
	failsAudit: []audit.Rule{audit.CopyFirst, audit.ResultFirst},
}, {
	name:  "key-overtakes",
	file:  "internal/park/live.go",
	after: "func (x live) Turn(r *record.Record) ack.Turn {",
	insert: `
		if !x.overlaps(x.idOf(r)) {
			return ack.TurnSend
		}`,
	failsAudit: []audit.Rule{audit.NoOvertaking},
}, {
	name:  "output-outside-transaction",
	file:  "internal/publish/transactions.go",
	after: "func (t *Transactor) write(ctx context.Context, f *flatRound, commits []fetch.Commit, group *kafka.ConsumerGroupMetadata) error {",
	insert: `
		if _, ok := t.producer.(outside); !ok {
			plain, err := t.parts.Producers.New(context.Background(), false)
			if err != nil {
				return err
			}
			t.producer = outside{t.producer, plain}
		}
		return t.soundWrite(ctx, f, commits, group)
	}
	type outside struct {
		TransactionalProducer
		plain Producer
	}
	func (o outside) Write(ctx context.Context, outputs []record.Output) []delivery.WriteResult { return o.plain.Write(ctx, outputs) }
	func (t *Transactor) soundWrite(ctx context.Context, f *flatRound, commits []fetch.Commit, group *kafka.ConsumerGroupMetadata) error {`,
	failsAudit: []audit.Rule{audit.InTransaction}, exactlyOnce: true,
}, {
	name:       "filter-error-is-no",
	file:       "internal/prepare/prepare.go",
	after:      "matches, err := in.matches(p.filter)",
	insert:     `; err = nil`,
	failsAudit: []audit.Rule{audit.Accounted},
}}

func (m mutant) source(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(moduleRoot, m.file))
	bed.Must(t, err)
	if count := strings.Count(string(text), m.after); count != 1 {
		t.Fatalf("%s has %q %d times, not once: fit the mutant %s to the code", m.file, m.after, count, m.name)
	}
	return strings.Replace(string(text), m.after, m.after+m.insert, 1)
}

func (m mutant) build(t *testing.T) (binary string) {
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{m.file: bed.File(t, "mutant.go", m.source(t))}})
	bed.Must(t, err)
	binary, err = filepath.Abs(filepath.Join(moduleRoot, ".cache", "mutants", m.name))
	bed.Must(t, err)
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-overlay", bed.File(t, "overlay.json", string(overlay)), "-o", binary, "./cmd/sidecar")
	build.Dir = moduleRoot
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("fit the mutant %s to the code: %v\n%s", m.name, err, out)
	}
	return binary
}

func TestMutantsFitTheCode(t *testing.T) {
	for _, m := range mutants {
		m.source(t)
	}
}

func TestMutants(t *testing.T) {
	if !*runMutants {
		t.Skip("run make chaos-mutants")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			binary := m.build(t)
			if m.failsAudit != nil {
				m.catchInShop(t, binary)
				return
			}
			r := startRun(t, startCluster(t, shortSession), scenarioOf(*firstSeed, *faultSpan), binary)
			r.injectFaults()
			violations, _ := r.finish()
			for _, v := range violations {
				t.Logf("broken %d times: %s", v.Count, v.Rule)
			}
			for _, rule := range m.breaks {
				if !slices.ContainsFunc(violations, func(v check.Violation) bool { return v.Rule == rule }) {
					t.Errorf("the checker missed that %s breaks the rule %q", m.name, rule)
				}
			}
		})
	}
}

// catchInShop needs one broker and one fault. Frequent commits fall between a record's parking and its copy.
func (m mutant) catchInShop(t *testing.T, binary string) {
	const orders = 20_000
	bed.NeedKafka(t)
	broker := bed.Shared(t)
	s := openShop(t, broker, shopSettings{
		app: receiveBilling, protocol: bed.Cooperative, ordering: "key", exactlyOnce: m.exactlyOnce, parking: true,
		binary: binary, moreFlags: []string{"--commit-interval", "10ms"},
	})
	s.addPod()
	shopInjector{s, rand.New(rand.NewPCG(uint64(*firstSeed), 0))}.inject([]shopFault{shopKill}, orders)
	s.close()
	violations, _ := s.audit(shopCommits(t, broker))
	for _, v := range violations {
		t.Log(v)
	}
	if !slices.ContainsFunc(violations, func(v audit.Violation) bool { return slices.Contains(m.failsAudit, v.Rule) }) {
		t.Errorf("the audit missed that %s breaks one of the rules %q", m.name, m.failsAudit)
	}
}

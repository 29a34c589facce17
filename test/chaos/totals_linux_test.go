package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// totals sums up seeds. With -totals they are kept in a file, which carries them
// from one version of Kafka to the next.
type totals struct {
	Seeds   int
	Elapsed time.Duration
	// Failures says how to look into each seed that failed.
	Failures []string
	Tally    check.Tally
	Aborted  int64
	// Faults leaves out the Unfinished commands, which failed or found nothing to do.
	Faults, Unfinished, Recoveries map[string]int
	Scenarios                      map[string]scenarioTotals

	counted time.Time
}

type scenarioTotals struct{ Seeds, Faults, Records int }

func loadTotals(t *testing.T) *totals {
	total := &totals{
		Faults: map[string]int{}, Unfinished: map[string]int{}, Recoveries: map[string]int{},
		Scenarios: map[string]scenarioTotals{}, counted: time.Now(),
	}
	if text, err := os.ReadFile(*totalsFile); !errors.Is(err, fs.ErrNotExist) {
		bed.Must(t, err)
		bed.Must(t, json.Unmarshal(text, total))
	}
	return total
}

func (total *totals) save(t *testing.T) {
	total.Elapsed, total.counted = total.Elapsed+time.Since(total.counted), time.Now()
	if *totalsFile != "" {
		text, err := json.Marshal(total)
		bed.Must(t, err)
		bed.Must(t, os.WriteFile(*totalsFile, text, 0o600))
	}
}

func (total *totals) add(r *run, tally check.Tally) {
	total.Tally.Add(tally)
	total.Aborted += r.aborted.Load()
	faults := 0
	for _, f := range r.history.Faults {
		if f.Failure != "" && f.Kind != check.Drain || slices.Contains(r.needless, f.From) {
			total.Unfinished[string(f.Kind)]++
			continue
		}
		total.Faults[string(f.Kind)]++
		faults++
	}
	for _, recovery := range r.history.Recoveries {
		total.Recoveries[recovery.Cause]++
	}
	for _, trait := range append(r.scenario.traits(), "Kafka "+bed.KafkaVersion()) {
		sum := total.Scenarios[trait]
		total.Scenarios[trait] = scenarioTotals{sum.Seeds + 1, sum.Faults + faults, sum.Records + tally.Records}
	}
}

// addFailure takes a nil run for a seed that did not start.
func (total *totals) addFailure(s scenario, r *run) {
	text := fmt.Sprintf("FAILED: make chaos KAFKA=%s SEED=%d SEEDS=1 TESTFLAGS='-rounds %d -span %v -records %d'",
		bed.KafkaVersion(), s.seed, s.rounds, *faultSpan, *recordCount)
	if r != nil {
		text += ", whose evidence is in " + r.dir
	}
	total.Failures = append(total.Failures, text)
}

// String gives the tables of docs/testing.md.
func (total *totals) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "TOTAL: %d seeds (%d failed) in %v\n\n| | In all seeds |\n|---|---|\n", total.Seeds, len(total.Failures), total.Elapsed.Round(time.Second))
	faults, tally := 0, total.Tally
	for _, count := range total.Faults {
		faults += count
	}
	row := func(name string, count int) { fmt.Fprintf(&text, "| %s | %s |\n", name, withCommas(count)) }
	row("Faults", faults)
	row("Records produced", tally.Records)
	row("More in transactions that aborted", int(total.Aborted))
	row("Acknowledged", tally.Acked)
	row("Dead-lettered", tally.DeadLettered)
	row("Deleted by a fault and reported lost, or passed by a reset", tally.WrittenOff)
	row("Removed by an unclean election before they were done", tally.Truncated)
	row("Unaccounted for", tally.Unaccounted)
	row("Delivered while the faults lasted", tally.UnderFaults)
	row("Redriven", tally.Redriven)
	row("Repeats", tally.Repeats)
	text.WriteString("\n| Scenario | Seeds | Faults | Records |\n|---|---|---|---|\n")
	for _, trait := range slices.Sorted(maps.Keys(total.Scenarios)) {
		sum := total.Scenarios[trait]
		fmt.Fprintf(&text, "| %s | %d | %s | %s |\n", trait, sum.Seeds, withCommas(sum.Faults), withCommas(sum.Records))
	}
	fmt.Fprintf(&text, "\nFaults: %s.\n\nNot counted, since they failed or found nothing to do: %s.\n\nRecoveries: %s.\n\n%s",
		listCounts(total.Faults), listCounts(total.Unfinished), listCounts(total.Recoveries), strings.Join(total.Failures, "\n"))
	return text.String()
}

func listCounts(counts map[string]int) string {
	if len(counts) == 0 {
		return "none"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}

func withCommas(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}

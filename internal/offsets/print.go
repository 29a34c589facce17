package offsets

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

// Result is what a command prints, as JSON or for people.
type Result interface{ describe(*page) }

// Print writes a result. Names from Kafka or a file cannot act on a terminal.
func Print(w io.Writer, result Result, asJSON bool) error {
	if asJSON {
		return PrintJSON(w, result)
	}
	p := &page{}
	result.describe(p)
	_, err := io.WriteString(w, p.String())
	return err
}

// PrintJSON writes one indented document.
func PrintJSON(w io.Writer, value any) error {
	document, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = w.Write(append(telemetry.PrintableJSON(document), '\n'))
	}
	return err
}

// PrintWarnings writes one line for each.
func PrintWarnings(w io.Writer, warnings []string) {
	p := &page{}
	p.list("Warning", warnings)
	_, _ = io.WriteString(w, p.String())
}

type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(telemetry.Printable(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) list(label string, items []string) {
	for _, item := range items {
		p.line("%s: %s", label, item)
	}
}

func (p *page) table(rows [][]string) {
	w := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = telemetry.Printable(cells[i])
		}
		_, _ = io.WriteString(w, strings.Join(cells, "\t")+"\n")
	}
	_ = w.Flush()
}

func (r *Report) describe(p *page) {
	state := fmt.Sprintf("%d member(s)", len(r.Members))
	if r.Paused {
		state += ", paused"
	}
	if !r.Protected {
		state += ", not protected by checkpoints"
	}
	p.line("Group %s: %s", r.Group, state)
	rows := [][]string{{"TOPIC", "PARTITION", "COMMITTED", "CHECKPOINT", "START", "END", "LAG", "TIME LAG", "MEMBER"}}
	var notes []string
	for _, s := range r.Partitions {
		rows = append(rows, s.cells())
		if s.Problem != "" && r.Findings == nil {
			notes = append(notes, fmt.Sprintf("%s: %s", s.partition(), s.Problem))
		}
		if s.PendingReset != nil {
			notes = append(notes, fmt.Sprintf("%s: a reset to %d waits to be applied", s.partition(), *s.PendingReset))
		}
	}
	p.table(rows)
	p.list("Note", notes)
	p.list("Warning", r.Warnings)
	p.list("Failed", r.Findings)
	if r.Findings != nil && len(r.Findings) == 0 {
		p.line("The check passed.")
	}
}

func (s Standing) cells() []string {
	absent, timeLag, member := "missing", "-", "-"
	if s.LogEnd == nil {
		absent = "unknown"
	}
	checkpoint := number(s.Checkpoint, absent)
	if s.CheckpointFinal {
		checkpoint += " (final)"
	}
	if s.TimeLagSeconds != nil {
		timeLag = age(*s.TimeLagSeconds)
	}
	if s.Member != nil {
		member = s.Member.ClientID + "@" + strings.TrimPrefix(s.Member.Host, "/")
	}
	return []string{
		s.Topic, fmt.Sprint(s.Partition), number(s.Commit, absent), checkpoint,
		number(s.LogStart, "-"), number(s.LogEnd, "-"), number(s.Lag, "-"), timeLag, member,
	}
}

func (plan *Plan) describe(p *page) {
	rows := [][]string{{"TOPIC", "PARTITION", "FROM", "TO", "SKIPPED", "REPLAYED"}}
	moved := 0
	for _, m := range plan.Moves {
		rows = append(rows, []string{m.Topic, fmt.Sprint(m.Partition), number(m.From, "missing"), fmt.Sprint(m.To), number(m.Skipped, "unknown"), number(m.Replayed, "unknown")})
		if m.Moved {
			moved++
		}
	}
	p.table(rows)
	p.list("Warning", plan.Warnings)
	if plan.Executed {
		p.line("%d of %d partition(s) of group %s have moved.", moved, len(plan.Moves), plan.Group)
	} else {
		p.line("Nothing was changed. Add --execute to move group %s.", plan.Group)
	}
}

func (f *Forgotten) describe(p *page) {
	what := fmt.Sprintf("%d checkpoint record(s) and %d commit(s) of group %s", f.Records, f.CommitsDeleted, f.Group)
	if f.Executed {
		p.line("Deleted %s.", what)
	} else {
		p.line("Nothing was changed. Add --execute to delete %s.", what)
	}
	if f.CommitsKept > 0 {
		p.line("The group keeps %d commit(s) and will carry on from them. To start over, add --commits.", f.CommitsKept)
	}
}

func number(n *int64, absent string) string {
	if n == nil {
		return absent
	}
	return strconv.FormatInt(*n, 10)
}

func age(seconds float64) string {
	const day = 24 * 60 * 60
	if seconds >= 2*day {
		return fmt.Sprintf("%.1fd", seconds/day)
	}
	return (time.Duration(seconds) * time.Second).String()
}

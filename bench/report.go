package main

import (
	"fmt"
	"slices"
	"strings"
)

// column is a metric, for the trials that it says something about.
type column struct {
	title   string
	metric  metric
	applies func(*trial) bool
}

func always(*trial) bool    { return true }
func busy(t *trial) bool    { return t.load != idle }
func isPaced(t *trial) bool { return t.load == paced }

var (
	costColumns = []column{
		{"Records a second", rate, busy},
		{"Its CPU a record", contenderCPU, busy},
		{"App's CPU", appCPU, func(t *trial) bool { return busy(t) && t.contender != pollLoop }},
		{"Broker's CPU", brokerCPU, func(t *trial) bool { return busy(t) && t.load != invented }},
		{"Peak memory", memory, always},
		{"Threads", threads, always},
	}
	timeColumns = []column{
		{"Median latency", medianLatency, isPaced},
		{"p99 latency", p99Latency, isPaced},
		{"Handler's time", handlerTime, func(t *trial) bool { return t.handler > 0 }},
		{"JIT's share of its CPU", compilerShare, func(t *trial) bool { return t.contender == camel }},
		{"Share of a core", coreShare, func(t *trial) bool { return t.load == paced || t.load == idle }},
	}
)

func progressLine(t *trial, s sample) string {
	var parts []string
	for _, c := range slices.Concat(costColumns, timeColumns) {
		if c.applies(t) {
			parts = append(parts, c.title+" "+c.metric.unit.number(c.metric.of(s))+c.metric.unit.suffix)
		}
	}
	if s.Repeats > 0 {
		parts = append(parts, fmt.Sprint("Repeats ", s.Repeats))
	}
	return strings.Join(parts, "; ")
}

// markdown is a part of a page that has the chart beside it.
func markdown(setup []string, rows []row, trials []*trial, measured results) string {
	return strings.Join([]string{
		"## Results\n", goalTable(rows, measured),
		"![Records a second of the sidecar and its peers](" + chartFile + ")\n",
		"### Each contender\n", metricTable(costColumns, trials, measured) + metricTable(timeColumns, trials, measured) + "### Setup\n",
		"- " + strings.Join(setup, "\n- ") + "\n", settingsTable(trials, measured),
	}, "\n")
}

func goalTable(rows []row, measured results) string {
	lines := [][]string{{"Work", "Against", "Goal", "Measured", "Verdict"}}
	for _, r := range rows {
		for _, g := range r.goals {
			shown, verdict := "", "not measured"
			if figure, ok := g.figure(measured); ok {
				shown, verdict = g.unit.format(figure), g.verdict(figure.median)
			}
			lines = append(lines, []string{g.work, g.against, g.target(), shown, verdict})
		}
	}
	return table(lines)
}

// metricTable ends with a blank line, or is empty when no column applies.
func metricTable(columns []column, trials []*trial, measured results) string {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !slices.ContainsFunc(trials, c.applies) })
	lines := [][]string{{"Contender"}}
	for _, c := range columns {
		lines[0] = append(lines[0], c.title)
	}
	for _, t := range trials {
		cells := make([]string, len(columns))
		for i, c := range columns {
			if len(measured[t]) > 0 && c.applies(t) {
				cells[i] = c.metric.unit.format(measured.spread(t, c.metric))
			}
		}
		if strings.Join(cells, "") != "" {
			lines = append(lines, append([]string{t.label}, cells...))
		}
	}
	if len(lines) == 1 {
		return ""
	}
	return table(lines) + "\n"
}

func settingsTable(trials []*trial, measured results) string {
	var peers strings.Builder
	lines := [][]string{{"Contender", "Partitions", "Records timed", "Repeats in all rounds", "Sidecar's flags"}}
	for _, t := range trials {
		if len(measured[t]) == 0 {
			continue
		}
		var partitions, timed, flags string
		if t.load != invented {
			partitions = english.Sprint(t.topic.partitions)
		}
		if busy(t) {
			timed = english.Sprint(measured[t][0].Timed + 1)
		}
		if len(t.sidecarFlags) > 0 {
			flags = "`" + strings.Join(t.sidecarFlags, " ") + "`"
		}
		var repeats int
		for _, s := range measured[t] {
			repeats += s.Repeats
		}
		lines = append(lines, []string{t.label, partitions, timed, english.Sprint(repeats), flags})
		for _, settings := range []string{t.handlerApp().settings, peerSettings[t.contender]} {
			if !strings.Contains(peers.String(), settings) {
				fmt.Fprintf(&peers, "\n- %s.", settings)
			}
		}
	}
	return table(lines) + peers.String() + "\n"
}

func table(lines [][]string) string {
	rule := strings.Repeat("|---", len(lines[0])) + "|\n"
	text := tableLine(lines[0]) + rule
	for _, cells := range lines[1:] {
		text += tableLine(cells)
	}
	return text
}

func tableLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

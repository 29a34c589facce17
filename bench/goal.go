package main

import (
	"fmt"
	"slices"
)

type bound string

const (
	atLeast bound = "at least"
	atMost  bound = "at most"
	under   bound = "under"
)

// goal is a figure made from one metric of some trials, and its limit.
type goal struct {
	work, against string
	metric        metric
	trials        []*trial
	// combine gets one value for each trial.
	combine func(values []float64) float64
	unit    unit

	bound      bound
	limit, aim float64
}

// ratio compares our trial with the highest of theirs.
func ratio(work, against string, m metric, ours *trial, theirs ...*trial) goal {
	return goal{
		work: work, against: against, metric: m, trials: append([]*trial{ours}, theirs...),
		combine: func(v []float64) float64 { return v[0] / slices.Max(v[1:]) }, unit: unit{" ×", 2},
	}
}

// addedRatio compares what some work adds to our plain trial with what it adds to theirs.
func addedRatio(work, against string, m metric, ours, oursPlain, theirs, theirsPlain *trial) goal {
	return goal{
		work: work, against: against, metric: m, trials: []*trial{ours, oursPlain, theirs, theirsPlain},
		combine: func(v []float64) float64 { return (v[0] - v[1]) / (v[2] - v[3]) }, unit: unit{" ×", 2},
	}
}

func excess(work, against string, m metric, ours, theirs *trial) goal {
	return goal{
		work: work, against: against, metric: m, trials: []*trial{ours, theirs},
		combine: func(v []float64) float64 { return v[0] - v[1] }, unit: unit{m.unit.suffix + " more", m.unit.decimals},
	}
}

func highest(work, against string, m metric, trials ...*trial) goal {
	return goal{work: work, against: against, metric: m, trials: trials, combine: slices.Max[[]float64], unit: m.unit}
}

func (g goal) wants(b bound, limit float64) goal { g.bound, g.limit = b, limit; return g }
func (g goal) aiming(aim float64) goal           { g.aim = aim; return g }

// figure combines the trials' medians, and takes its range from single rounds.
// There is none when a trial was left out or failed.
func (g goal) figure(measured results) (_ spread, ok bool) {
	var medians, rounds []float64
	for _, t := range g.trials {
		if len(measured[t]) == 0 {
			return spread{}, false
		}
		medians = append(medians, measured.spread(t, g.metric).median)
	}
	for round := range measured[g.trials[0]] {
		var values []float64
		for _, t := range g.trials {
			values = append(values, g.metric.of(measured[t][round]))
		}
		rounds = append(rounds, g.combine(values))
	}
	return spread{median: g.combine(medians), low: slices.Min(rounds), high: slices.Max(rounds)}, true
}

func (g goal) verdict(figure float64) string {
	meets := func(limit float64) bool {
		return map[bound]bool{atLeast: figure >= limit, atMost: figure <= limit, under: figure < limit}[g.bound]
	}
	switch {
	case !meets(g.limit):
		return "**missed**"
	case g.aim > 0 && !meets(g.aim):
		return "met, aim missed"
	}
	return "met"
}

func (g goal) target() string {
	text := fmt.Sprintf("%s %g%s", g.bound, g.limit, g.unit.suffix)
	if g.aim > 0 {
		text += fmt.Sprintf(", aim %g%s", g.aim, g.unit.suffix)
	}
	return text
}

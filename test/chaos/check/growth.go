package check

import (
	"fmt"
	"slices"
)

// Gauge is a resource of a process, sampled at even steps through a soak.
type Gauge struct {
	Name    string
	Samples []float64
	// Slack is the rise over the judged samples that is taken for noise.
	Slack float64
}

// Growth fits a line to the samples, and compares its rise with the slack. The first third
// is left to warming up. The slope is the median of those between all pairs of samples
// (Theil and Sen), which spikes do not move.
func (g Gauge) Growth() (summary string, grew bool) {
	const fewest = 10
	judged := g.Samples[len(g.Samples)/3:]
	if len(judged) < fewest {
		return g.Name + ": too few samples to judge", true
	}
	var slopes []float64
	for i, later := range judged {
		for j, earlier := range judged[:i] {
			slopes = append(slopes, (later-earlier)/float64(i-j))
		}
	}
	var levels [6]float64
	for i := range levels {
		levels[i] = median(g.Samples[i*len(g.Samples)/len(levels) : (i+1)*len(g.Samples)/len(levels)])
	}
	slope := median(slopes)
	rise := slope * float64(len(judged))
	return fmt.Sprintf("%s: medians by sixth %.0f; the last two thirds rise by %.0f (limit %.0f), or %.2f a round", g.Name, levels, rise, g.Slack, slope), rise > g.Slack
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

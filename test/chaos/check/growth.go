package check

import (
	"fmt"
	"slices"
)

// Gauge is a resource of a process, sampled at even steps through a soak.
type Gauge struct {
	Name    string
	Samples []float64
	// Slack is the rise that is taken for noise, on top of a twentieth of the level.
	Slack float64
}

// Growth compares the medians of the second and the last quarter of the samples.
// The first quarter is left to warming up.
func (g Gauge) Growth() (summary string, grew bool) {
	size := len(g.Samples) / 4
	if size == 0 {
		return g.Name + ": too few samples to judge", true
	}
	var medians [4]float64
	for i := range medians {
		medians[i] = slices.Sorted(slices.Values(g.Samples[i*size : (i+1)*size]))[size/2]
	}
	limit := medians[1]*1.05 + g.Slack
	return fmt.Sprintf("%s: medians by quarter %.0f, limit for the last %.0f, peak %.0f", g.Name, medians, limit, slices.Max(g.Samples)), medians[3] > limit
}

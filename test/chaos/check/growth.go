package check

import (
	"fmt"
	"slices"
)

// Gauge is a resource of a process, sampled at even steps through a soak.
type Gauge struct {
	Name    string
	Samples []float64
	// Slack is the rise that is taken for noise, on top of a tenth of the level.
	Slack float64
}

// Growth compares the medians of the second and the last quarter of the samples.
// The first quarter is left to warming up.
func (g Gauge) Growth() (summary string, grew bool) {
	quarter := len(g.Samples) / 4
	if quarter == 0 {
		return g.Name + ": too few samples to judge", true
	}
	median := func(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
	early, late := median(g.Samples[quarter:2*quarter]), median(g.Samples[len(g.Samples)-quarter:])
	return fmt.Sprintf("%s: %.0f early, %.0f late, %.0f at most", g.Name, early, late, slices.Max(g.Samples)), late > early*1.1+g.Slack
}

package check

import "testing"

func TestGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		level func(step float64) float64
		grew  bool
	}{
		"flat":       {func(float64) float64 { return 50 }, false},
		"warming up": {func(step float64) float64 { return min(3*step, 50) }, false},
		"spikes":     {func(step float64) float64 { return 50 + 500*float64(int(step)%7/6) }, false},
		"a leak":     {func(step float64) float64 { return 50 + step/4 }, true},
		"a slow leak under a high level and spikes": {func(step float64) float64 { return 5000 + step/25 + 500*float64(int(step)%7/6) }, true},
	} {
		g := Gauge{Name: name, Slack: 2}
		for step := range 100 {
			g.Samples = append(g.Samples, c.level(float64(step)))
		}
		if summary, grew := g.Growth(); grew != c.grew {
			t.Errorf("%s: grew is %t", summary, grew)
		}
	}
	if _, grew := (Gauge{Samples: []float64{1}}).Growth(); !grew {
		t.Error("a single sample passed")
	}
}

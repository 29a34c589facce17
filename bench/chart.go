package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	chartFile = "performance.svg"

	chartWidth, margin, lineHeight = 780, 16, 24
	barsLeft, barsWidth, barHeight = 300, 390, 16
	sidecarColour, peerColour      = "#0969da", "#8c959f"
)

// panels each have a scale of their own, which starts at zero.
var panels = []struct {
	title  string
	trials []*trial
}{
	{"A stream to Go against a consumer in the app, records a second", []*trial{client100, plain100, poll100, client1K, plain1K, poll1K}},
	{"The same with one busy partition of 12, and with distant brokers", []*trial{clientSkewed, plainSkewed, pollSkewed, clientDistant, pollDistant}},
	{"A stream to Python and Node, records of 1 KiB a second", []*trial{streamPython, pollPython, streamNode, pollKafkaJS, pollNode}},
	{"A request for each 1 KiB record in partition order, records a second", []*trial{webhookOrdered, daprOrdered, camelOrdered}},
	{"The same without order, records a second", []*trial{webhookUnordered, barePosts}},
}

// chart draws medians as bars, and the range of the rounds as a line on each.
func chart(measured results) string {
	var body strings.Builder
	y := margin
	for _, panel := range panels {
		trials := slices.DeleteFunc(slices.Clone(panel.trials), func(t *trial) bool { return len(measured[t]) == 0 })
		if len(trials) == 0 {
			continue
		}
		var most float64
		for _, t := range trials {
			most = max(most, measured.spread(t, rate).high)
		}
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", margin, y+barHeight-3, panel.title)
		for _, t := range trials {
			y += lineHeight
			body.WriteString(bar(t, measured.spread(t, rate), barsWidth/most, y))
		}
		y += lineHeight + margin
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Records a second of the sidecar and its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, chartWidth, y, body.String())
}

func bar(t *trial, s spread, pixelsEach float64, y int) string {
	colour := peerColour
	if t.contender.isSidecar() {
		colour = sidecarColour
	}
	low, high, baseline := barsLeft+s.low*pixelsEach, barsLeft+s.high*pixelsEach, y+barHeight-3
	return fmt.Sprintf(`<text x="%d" y="%d">%s</text>`, margin, baseline, html.EscapeString(t.label)) +
		fmt.Sprintf(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, barsLeft, y, s.median*pixelsEach, barHeight, colour) +
		fmt.Sprintf(`<path d="M%.1f %dH%.1f" stroke="#1f2328" stroke-width="2"/>`, low, y+barHeight/2, high) +
		fmt.Sprintf(`<text x="%.1f" y="%d">%s</text>`+"\n", high+6, baseline, rate.unit.number(s.median))
}

package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
)

func atRates(rates ...int) (samples []sample) {
	for _, r := range rates {
		samples = append(samples, sample{Report: tally.Report{Timed: r, Elapsed: time.Second}})
	}
	return samples
}

func TestGoalsCompareMediansAndShowTheRangeOfRounds(t *testing.T) {
	rows, err := pickRows("plain-100,tuned,collect,camel,typescript")
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(goalTable(rows, results{
		plain100: atRates(300, 100, 120), poll100: atRates(100, 200, 100),
		stream1K: atRates(150, 150, 150), poll1K: atRates(100, 100, 100),
		streamCollect: atRates(90, 90, 150), webhookOrdered: atRates(1, 1, 1),
		streamNode: atRates(3), pollKafkaJS: atRates(2), pollNode: atRates(4),
	})), " ")
	for _, want := range []string{
		"| 1.20 × (0.50 to 3.00) | met |",
		"| 0.75 × | **missed** |",
		"| 1.50 × | met |",
		"| at least 0.7 × | 0.60 × (0.60 to 1.00) | **missed** |",
		"| Apache Camel | at least 1.5 × | | not measured |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestAnAddedCostIsComparedWithoutThePlainOne(t *testing.T) {
	g := addedRatio("", "", rate, streamAvro, stream1K, pollAvro, poll1K).wants(atMost, 1).aiming(0.5)
	figure, _ := g.figure(results{streamAvro: atRates(9), stream1K: atRates(5), pollAvro: atRates(13), poll1K: atRates(3)})
	if figure.median != 0.4 || g.verdict(0.4) != "met" || g.verdict(0.6) != "met, aim missed" {
		t.Errorf("got %v, and the verdicts %q and %q", figure, g.verdict(0.4), g.verdict(0.6))
	}
}

func TestAFigureOnTheLimit(t *testing.T) {
	for b, want := range map[bound]string{atLeast: "met", atMost: "met", under: "**missed**"} {
		if got := (goal{}).wants(b, 2).verdict(2); got != want {
			t.Errorf("%s 2: got %s, want %s", b, got, want)
		}
	}
}

func TestBarsAreAsLongAsTheirMedians(t *testing.T) {
	var svg struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart(results{webhookOrdered: atRates(390), daprOrdered: atRates(50, 100, 300)})), &svg); err != nil {
		t.Fatal(err)
	}
	if bars := svg.Rects[1:]; len(bars) != 2 || bars[0].Width != "390.0" || bars[1].Width != "100.0" {
		t.Errorf("the bars are %v", bars)
	}
}

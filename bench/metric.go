package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
)

// sample is what one run measured.
type sample struct {
	tally.Report
	// The contender's process is the app's when the app holds the consumer.
	contenderCPU, appCPU, brokerCPU time.Duration
	// compilerCPU is the part of contenderCPU that a JVM spent compiling.
	compilerCPU time.Duration
	footprint
}

// results holds a sample for each round.
type results map[*trial][]sample

type unit struct {
	suffix   string
	decimals int
}

type metric struct {
	of   func(sample) float64
	unit unit
}

var (
	rate          = metric{sample.rate, unit{"", 0}}
	memory        = metric{func(s sample) float64 { return float64(s.peakKiB) / kib }, unit{" MiB", 1}}
	threads       = metric{func(s sample) float64 { return float64(s.threads) }, unit{"", 0}}
	contenderCPU  = perRecord(func(s sample) time.Duration { return s.contenderCPU })
	appCPU        = perRecord(func(s sample) time.Duration { return s.appCPU })
	brokerCPU     = perRecord(func(s sample) time.Duration { return s.brokerCPU })
	medianLatency = inMilliseconds(func(s sample) time.Duration { return s.MedianLatency })
	p99Latency    = inMilliseconds(func(s sample) time.Duration { return s.P99Latency })
	handlerTime   = inMilliseconds(func(s sample) time.Duration { return s.Handler })
	coreShare     = metric{func(s sample) float64 { return 100 * s.contenderCPU.Seconds() / s.Elapsed.Seconds() }, unit{" %", 2}}
	compilerShare = metric{func(s sample) float64 { return 100 * s.compilerCPU.Seconds() / s.contenderCPU.Seconds() }, unit{" %", 1}}
	shareOfIdeal  = metric{func(s sample) float64 { return 100 * s.rate() / (keyedAtOnce / s.Handler.Seconds()) }, unit{" %", 1}}
)

func (s sample) rate() float64 { return float64(s.Timed) / s.Elapsed.Seconds() }

func perRecord(cpu func(sample) time.Duration) metric {
	return metric{func(s sample) float64 { return cpu(s).Seconds() * 1e6 / float64(s.Timed) }, unit{" µs", 2}}
}

func inMilliseconds(d func(sample) time.Duration) metric {
	return metric{func(s sample) float64 { return d(s).Seconds() * 1e3 }, unit{" ms", 2}}
}

type spread struct{ median, low, high float64 }

func (r results) spread(t *trial, m metric) spread {
	var values []float64
	for _, s := range r[t] {
		values = append(values, m.of(s))
	}
	slices.Sort(values)
	n := len(values)
	return spread{median: (values[(n-1)/2] + values[n/2]) / 2, low: values[0], high: values[n-1]}
}

var english = message.NewPrinter(language.English)

func (u unit) number(v float64) string { return english.Sprintf(fmt.Sprintf("%%.%df", u.decimals), v) }

func (u unit) format(s spread) string {
	text := u.number(s.median) + u.suffix
	if low, high := u.number(s.low), u.number(s.high); low != high {
		text += " (" + low + " to " + high + ")"
	}
	return text
}

// Command bench compares the sidecar with its peers on Apache Kafka. It needs
// Linux. `make bench` builds what it runs; docs/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

type options struct {
	dir, brokerDir, source, out       string
	sidecar, sidecarArgs, rows        string
	rounds, profileSeconds, jvmWarmUp int
	scale                             float64
	timeout                           time.Duration
	keep, stop, noPeers               bool
	// mallocSettings are the image's variables for glibc, which the sidecar is run with.
	mallocSettings []string
}

func (o options) program(name string) string { return filepath.Join(o.dir, "bin", name) }

func main() {
	log.SetFlags(log.Ltime)
	var o options
	flag.StringVar(&o.dir, "dir", ".cache/bench", "where the programs are")
	flag.StringVar(&o.brokerDir, "broker-dir", "", "where the broker's jars and data are (default DIR)")
	flag.StringVar(&o.source, "source", "bench", "where the apps in Python and Node are")
	flag.StringVar(&o.out, "out", "", "where results, profiles and logs go (default DIR/out)")
	flag.StringVar(&o.sidecar, "sidecar", "bin/sidecar", "the binary to measure")
	flag.StringVar(&o.sidecarArgs, "sidecar-args", "", "more flags for the sidecar, separated by spaces")
	flag.StringVar(&o.rows, "rows", "", "rows to run, separated by commas (default all): "+goalRows+" for the main goals, or "+strings.Join(rowNames(), ", "))
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each contender")
	flag.Float64Var(&o.scale, "scale", 1, "a factor on the numbers of records and on the idle time")
	flag.IntVar(&o.profileSeconds, "pprof", 0, "profile the sidecar for this many `seconds` from the first timed record")
	flag.IntVar(&o.jvmWarmUp, "jvm-warm-up", 400_000, "`records` that Camel forwards before its clock starts")
	flag.DurationVar(&o.timeout, "timeout", 3*time.Minute, "the longest that one run may take")
	flag.BoolVar(&o.noPeers, "no-peers", false, "run only the sidecar")
	flag.BoolVar(&o.keep, "keep", false, "leave the broker running for later invocations")
	flag.BoolVar(&o.stop, "stop", false, "stop a broker that was left running, and delete its data")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if o, err = o.completed(); err != nil {
		return err
	}
	if o.stop {
		return stopBroker(o.brokerDir)
	}
	rows, err := pickRows(o.rows)
	if err != nil {
		return err
	}
	setup, err := describeSetup(o)
	if err != nil {
		return err
	}
	kafka, err := openBroker(ctx, o.brokerDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, kafka.close(o.keep)) }()
	camelOrdered.addWarmUp(o.jvmWarmUp)
	trials := trialsOf(rows, o.noPeers)
	if err := prepare(ctx, o, kafka, trials); err != nil {
		return err
	}
	measured, failures := runRounds(ctx, o, kafka, trials)
	return errors.Join(failures, publish(o.out, setup, rows, trials, measured))
}

func (o options) completed() (_ options, err error) {
	const smallestScale = 0.01
	if flag.NArg() > 0 {
		return o, fmt.Errorf("%q is no flag: see -help", flag.Arg(0))
	}
	if o.rounds < 1 || o.jvmWarmUp < 0 || o.scale < smallestScale {
		return o, fmt.Errorf("-rounds must be at least 1, -jvm-warm-up at least 0, and -scale at least %v", smallestScale)
	}
	if o.dir, err = filepath.Abs(o.dir); err != nil {
		return o, err
	}
	if o.brokerDir, err = filepath.Abs(cmp.Or(o.brokerDir, o.dir)); err != nil {
		return o, err
	}
	dockerfile, err := os.ReadFile(filepath.Join(o.source, "..", "Dockerfile"))
	if err != nil {
		return o, fmt.Errorf("-source must name the checkout's bench directory: %w", err)
	}
	o.mallocSettings = regexp.MustCompile(`\b(MALLOC|GLIBC)_\w+=\S+`).FindAllString(string(dockerfile), -1)
	if o.out == "" {
		o.out = filepath.Join(o.dir, "out")
	}
	return o, os.MkdirAll(filepath.Join(o.out, "logs"), 0o755)
}

// prepare fills the topics and gives a new broker's compiler time to work.
func prepare(ctx context.Context, o options, kafka *broker, trials []*trial) error {
	for _, t := range trials {
		if t.load == backlog || t.load == idle {
			if err := kafka.ensureFilled(ctx, t.topic.scaled(o.scale)); err != nil {
				return err
			}
		}
	}
	for _, t := range trials {
		if t.warmsBroker && kafka.fresh {
			log.Printf("warming the broker up with %s", t.name)
			if _, err := measure(ctx, o, kafka, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// runRounds reverses the order each round, so that drift favours nobody. A trial
// that fails once has no figures at all.
func runRounds(ctx context.Context, o options, kafka *broker, trials []*trial) (results, error) {
	measured, order := results{}, slices.Clone(trials)
	var failures error
	for round := 1; round <= o.rounds; round++ {
		for _, together := range turnsOf(order) {
			samples, errs := measureTogether(ctx, o, kafka, together)
			if ctx.Err() != nil {
				return nil, errors.New("interrupted")
			}
			for i, t := range together {
				if errs[i] != nil {
					log.Printf("round %d  %-18s FAILED", round, t.name)
					failures = errors.Join(failures, fmt.Errorf("%s: %w", t.name, errs[i]))
					delete(measured, t)
					continue
				}
				log.Printf("round %d  %-18s %s", round, t.name, progressLine(t, samples[i]))
				measured[t] = append(measured[t], samples[i])
			}
		}
		order = slices.DeleteFunc(order, func(t *trial) bool { return len(measured[t]) < round })
		slices.Reverse(order)
	}
	return measured, failures
}

// turnsOf gives each trial the machine to itself, but for the idle ones. Those mostly
// wait, and one after the other they would take half of a round.
func turnsOf(trials []*trial) (turns [][]*trial) {
	var idlers []*trial
	for _, t := range trials {
		if t.load == idle {
			idlers = append(idlers, t)
		} else {
			turns = append(turns, []*trial{t})
		}
	}
	return append(turns, idlers)
}

func measureTogether(ctx context.Context, o options, kafka *broker, trials []*trial) ([]sample, []error) {
	samples, errs := make([]sample, len(trials)), make([]error, len(trials))
	var running sync.WaitGroup
	for i, t := range trials {
		running.Go(func() { samples[i], errs[i] = measure(ctx, o, kafka, t) })
	}
	running.Wait()
	return samples, errs
}

func publish(dir string, setup []string, rows []row, trials []*trial, measured results) error {
	if len(measured) == 0 {
		return nil
	}
	text := markdown(setup, rows, trials, measured)
	fmt.Print("\n", text)
	log.Printf("writing results.md and %s to %s", chartFile, dir)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(text), 0o644),
		os.WriteFile(filepath.Join(dir, chartFile), []byte(chart(measured)), 0o644),
	)
}

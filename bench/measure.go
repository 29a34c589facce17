package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"
	"golang.org/x/sync/errgroup"

	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
)

// attempt is one run of a trial, in a consumer group of its own.
type attempt struct {
	options
	kafka        *broker
	trial        *trial
	shape        shape
	group, topic string
	// brokers is the address that the contender is given.
	brokers string

	contender, app *process
	sidecar        struct{ GRPC, HTTP string }
	registry       *srfake.Registry
	reports        chan tally.Report
	// background holds the producer and the profile.
	background errgroup.Group
	abort      context.CancelCauseFunc
}

// measure fails unless every record arrived and was committed.
func measure(ctx context.Context, o options, kafka *broker, t *trial) (sample, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("not done after %v: see %s", o.timeout, filepath.Join(o.out, "logs")))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &attempt{
		options: o, kafka: kafka, trial: t, shape: t.topic.scaled(o.scale), abort: abort, brokers: kafka.Addr,
		group: fmt.Sprint(t.name, "-", time.Now().UnixMilli()), reports: make(chan tally.Report, 3),
	}
	if t.publishes {
		remove, err := r.createOutputTopic(ctx)
		if err != nil {
			return sample{}, err
		}
		defer remove()
	}
	if t.distant {
		proxy, err := startDelay(ctx, kafka.Distant, kafka.BehindDelay, roundTrip)
		if err != nil {
			return sample{}, err
		}
		defer proxy.Close()
		r.brokers = kafka.Distant
	}
	defer r.stop()
	if err := r.begin(ctx); err != nil {
		return sample{}, err
	}
	s, err := r.watch(ctx)
	if err != nil {
		return sample{}, err
	}
	return s, r.verify(ctx, s)
}

// begin launches the programs. A paced or idle topic starts with one record for
// each partition, whose commit shows that the contender is reading them all.
func (r *attempt) begin(ctx context.Context) error {
	r.topic = r.shape.name()
	first := r.shape.scaled(0)
	if r.trial.load == paced {
		r.topic = r.group
		if err := r.kafka.fill(ctx, r.topic, first); err != nil {
			return err
		}
	}
	if err := r.launch(ctx); err != nil || r.trial.load == backlog || r.trial.load == invented {
		return err
	}
	for _, group := range r.groups() {
		if err := r.kafka.awaitCommitted(ctx, group, r.topic, first.records); err != nil {
			return err
		}
	}
	if r.trial.load == idle {
		return pause(ctx, settleTime)
	}
	r.inBackground(func() error { return r.kafka.pace(ctx, r.topic, r.shape) })
	return nil
}

// groups has one for each subscription.
func (r *attempt) groups() []string {
	groups := []string{r.group}
	for n := 1; n < r.trial.subscriptions; n++ {
		groups = append(groups, fmt.Sprint(r.group, "-", n))
	}
	return groups
}

func (r *attempt) watch(ctx context.Context) (s sample, err error) {
	if _, err := r.await(ctx, tally.Started); err != nil {
		return s, err
	}
	before, err := r.cpuSoFar()
	if err != nil {
		return s, err
	}
	if r.profileSeconds > 0 && r.trial.contender.isSidecar() {
		r.inBackground(func() error { return r.profile(ctx) })
	}
	report, err := r.awaitEnd(ctx)
	if err != nil {
		return s, err
	}
	if s, err = r.cpuSoFar(); err != nil {
		return s, err
	}
	s.Report = report
	s.contenderCPU -= before.contenderCPU
	s.appCPU -= before.appCPU
	s.brokerCPU -= before.brokerCPU
	s.compilerCPU -= before.compilerCPU
	s.footprint, err = footprintOf(r.contender.pid())
	return s, err
}

func (r *attempt) awaitEnd(ctx context.Context) (tally.Report, error) {
	report, err := r.await(ctx, tally.Finished)
	if err == nil && r.trial.load == idle {
		report.Elapsed = time.Duration(float64(idleTime) * r.scale)
		err = pause(ctx, report.Elapsed)
	}
	// The app has seen the last record, but its output and many before it are still to be written.
	if handled := time.Now(); err == nil && r.trial.publishes {
		err = r.kafka.awaitCommitted(ctx, r.group, r.topic, r.shape.records)
		report.Elapsed += time.Since(handled)
	}
	return report, err
}

func (r *attempt) verify(ctx context.Context, s sample) error {
	if s.Strangers > 0 {
		return fmt.Errorf("%d values arrived that were never sent", s.Strangers)
	}
	if r.trial.load != invented {
		if err := r.kafka.awaitCommitted(ctx, r.group, r.topic, r.shape.records); err != nil {
			return err
		}
	}
	if r.trial.publishes {
		if err := r.kafka.checkOutputs(ctx, r.outputTopic(), r.shape.records); err != nil {
			return err
		}
	}
	return r.background.Wait()
}

func (r *attempt) await(ctx context.Context, stage tally.Stage) (tally.Report, error) {
	select {
	case report := <-r.reports:
		if report.Stage != stage {
			return report, fmt.Errorf("the app reported %s before %s", report.Stage, stage)
		}
		return report, nil
	case <-ctx.Done():
		return tally.Report{}, fmt.Errorf("waiting for the app to report %s: %w", stage, context.Cause(ctx))
	}
}

func (r *attempt) inBackground(work func() error) {
	r.background.Go(func() error {
		err := work()
		if err != nil {
			r.abort(err)
		}
		return err
	})
}

func (r *attempt) cpuSoFar() (s sample, _ error) {
	var errs [3]error
	s.contenderCPU, errs[0] = cpuTime(r.contender.pid())
	s.appCPU, errs[1] = cpuTime(r.app.pid())
	s.brokerCPU, errs[2] = cpuTime(r.kafka.PID)
	if r.trial.contender == camel {
		s.compilerCPU = compilerTime(r.contender.pid())
	}
	return s, errors.Join(errs[:]...)
}

func (r *attempt) profile(ctx context.Context) error {
	if err := r.saveProfile(ctx, fmt.Sprint("profile?seconds=", r.profileSeconds), ".cpu.pprof"); err != nil {
		return err
	}
	return r.saveProfile(ctx, "allocs", ".allocs.pprof")
}

func (r *attempt) saveProfile(ctx context.Context, route, suffix string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.sidecar.HTTP+"/debug/pprof/"+route, nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	profile, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("taking a profile: %s: %s", reply.Status, profile)
	}
	return os.WriteFile(filepath.Join(r.out, r.trial.name+suffix), profile, 0o644)
}

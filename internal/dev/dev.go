// Package dev runs a user's own settings and app against an embedded broker and registry,
// and tells what became of the records.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/embedded"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/seed"
)

const (
	checkInterval = 20 * time.Millisecond
	// stopTimeout is how long the app, and then the sidecar, get to finish their work.
	stopTimeout = 5 * time.Second
)

// Options are the flags that "sidecar dev" has beside those of "sidecar run".
type Options struct {
	Seeds   []SeedFile
	Schemas []SchemaFile
	// KafkaListen is the broker's HOST:PORT, and Partitions how many a topic has at least.
	KafkaListen string
	Partitions  int32
	// Command starts the app, unless it is empty.
	Command []string
	// AppAddress, when set, replaces the host and port of every webhook.
	AppAddress string
	// NamedWebhook is the URL that the command line gives, which may be on another machine.
	NamedWebhook string

	ExitWhenDone bool
	Timeout      time.Duration
	// ReportFile, when set, gets the Report as JSON.
	ReportFile string
}

// SeedFile is a file of records for a topic.
type SeedFile struct {
	Topic, Path string
	Format      seed.Format
}

// SchemaFile is the next version of a subject.
type SchemaFile struct{ Subject, Path string }

// Settings loads the user's settings for an embedded cluster, as config.Loader does.
type Settings interface {
	LoadLocal(config.Local) (cfg *config.Config, replaced []string, err error)
}

// A session is one run, from when its topics are filled.
type session struct {
	Options
	cfg      *config.Config
	kafka    *embedded.Broker
	registry *embedded.Registry
	log      *slog.Logger
	// seeded is the offset after each partition's seeds.
	seeded map[record.Partition]int64
}

// Run prints the addresses to out, and a summary at the end. Its error says why the
// app has failed, or is bad usage.
func Run(ctx context.Context, options Options, settings Settings, out io.Writer, newLog func(*config.Config) *slog.Logger) (err error) {
	s := &session{Options: options, seeded: map[record.Partition]int64{}}
	// A run that fails early must not leave an earlier report to be read as its own.
	if err := s.writeReport(&Report{Error: "the run has not finished"}); err != nil {
		return exit.Usage(err)
	}
	if s.kafka, err = embedded.StartBroker(options.KafkaListen, options.Partitions); err != nil {
		return fmt.Errorf("--kafka-listen: %w", err)
	}
	defer s.kafka.Close()
	if s.registry, err = embedded.StartRegistry(); err != nil {
		return err
	}
	defer s.registry.Close()

	intro, err := s.prepare(ctx, settings)
	if err != nil {
		return exit.Usage(err)
	}
	s.log = newLog(s.cfg)
	report, err := s.run(ctx, intro, out)
	if report == nil {
		return err
	}
	report.print(out)
	return errors.Join(err, s.writeReport(report))
}

// prepare loads the settings, and fills the broker and the registry.
func (s *session) prepare(ctx context.Context, settings Settings) (intro *introduction, err error) {
	local := config.Local{Broker: s.kafka.Address(), Registry: s.registry.URL, FreePorts: len(s.Command) > 0}
	for _, file := range s.Seeds {
		local.Topics = append(local.Topics, file.Topic)
	}
	intro = &introduction{broker: local.Broker, registry: local.Registry}
	if s.cfg, intro.replaced, err = settings.LoadLocal(local); err != nil {
		return nil, err
	}
	for i := range s.cfg.Subscriptions {
		sub := &s.cfg.Subscriptions[i]
		sub.DrainTimeout = min(sub.DrainTimeout, stopTimeout)
	}
	if s.AppAddress, err = redirectWebhooks(s.cfg.Subscriptions, s.AppAddress, s.NamedWebhook); err != nil {
		return nil, err
	}
	subjects, err := registerSchemas(s.registry, s.Schemas)
	if err != nil {
		return nil, err
	}
	seeds, err := readSeeds(s.Seeds, s.cfg.Subscriptions, subjects)
	if err != nil {
		return nil, err
	}
	intro.app, intro.seeded = s.AppAddress, seeds.counts()
	return intro, s.fillBroker(context.WithoutCancel(ctx), seeds)
}

// run starts the sidecar and the app, and stops them in the order that a pod does.
// There is no report if either could not be started.
func (s *session) run(ctx context.Context, intro *introduction, out io.Writer) (*Report, error) {
	sidecar, err := embedded.StartSidecar(ctx, s.cfg, s.log)
	if err != nil {
		return nil, err
	}
	intro.print(out, sidecar.Addresses)
	app, err := startApp(s.Command, s.appEnvironment(os.Environ(), sidecar.Addresses))
	if err != nil {
		return nil, errors.Join(exit.Usage(err), sidecar.Stop())
	}
	failure := s.wait(ctx, sidecar, app)
	// Stopping changes the reasons why records wait.
	obstacles := sidecar.Status()
	app.stop()
	failure = cmp.Or(sidecar.Stop(), failure)

	report, err := s.report(context.WithoutCancel(ctx), sidecar.Status(), obstacles)
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	if s.ExitWhenDone {
		failure = report.judge(failure)
	}
	if report.OK = failure == nil; !report.OK {
		report.Error = failure.Error()
	}
	return report, failure
}

// errAppLeft is no failure if the app had finished all records.
var errAppLeft = errors.New("the app exited with code 0 before it had finished")

// wait returns when the run is to end, with the reason if that is a failure.
func (s *session) wait(ctx context.Context, sidecar *embedded.Sidecar, app *process) error {
	var checks, timeUp <-chan time.Time
	deadline := time.Now().Add(s.Timeout)
	if s.ExitWhenDone {
		checks, timeUp = time.Tick(checkInterval), time.After(s.Timeout)
	}
	for {
		select {
		case <-checks:
			if ended, err := s.hasEnded(context.WithoutCancel(ctx), sidecar, deadline); ended || err != nil {
				return err
			}
		case <-timeUp:
			return fmt.Errorf("the --timeout of %v is over", s.Timeout)
		case <-sidecar.Ended():
			return nil // Stop tells why.
		case <-app.exited:
			if app.err != nil {
				return fmt.Errorf("the app ended by itself: %v", app.err) //nolint:errorlint // Its exit code is not ours.
			}
			return s.ifTesting(errAppLeft)
		case <-ctx.Done():
			return s.ifTesting(errors.New("interrupted"))
		}
	}
}

// ifTesting returns err with --exit-when-done. Any other run is meant to end that way.
func (s *session) ifTesting(err error) error {
	if s.ExitWhenDone {
		return err
	}
	return nil
}

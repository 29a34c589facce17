package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasidecar/kafka-sidecar/bench/order"
	"github.com/kafkasidecar/kafka-sidecar/bench/tally"
)

// launch starts the contender and the app, whichever listens first.
func (r *attempt) launch(ctx context.Context) (err error) {
	switch r.trial.contender {
	case sidecarStream:
		if err := r.startSidecar(ctx, append(r.registryFlags("--schema-registry="), r.outputFlags("--publish-topic=")...)...); err != nil {
			return err
		}
		return r.startApp("--addr=" + r.sidecar.GRPC)
	case pollLoop:
		err = r.startApp(append(r.registryFlags("--registry="), "--addr="+r.brokers, "--group="+r.group, "--topic="+r.topic)...)
		r.contender = r.app
		return err
	default:
		if err := r.startApp(); err != nil {
			return err
		}
		listening, err := r.await(ctx, tally.Listening)
		if err != nil {
			return err
		}
		return r.startPoster(ctx, "http://"+listening.Addr+"/")
	}
}

// registryFlags starts a schema registry if the topic needs one, and names it.
func (r *attempt) registryFlags(flag string) []string {
	if !r.shape.avro {
		return nil
	}
	r.registry = srfake.New()
	r.registry.SeedSchema(r.topic+"-value", 1, order.SchemaID, sr.Schema{Schema: order.Schema})
	return []string{flag + r.registry.URL()}
}

func (r *attempt) startPoster(ctx context.Context, url string) error {
	switch r.trial.contender {
	case camel:
		jars := filepath.Join(r.dir, "camel")
		return r.startContender("java", "-XX:+UseParallelGC", "-XX:-UseDynamicNumberOfCompilerThreads",
			"-cp", jars+":"+filepath.Join(jars, "*"), "Forward", r.brokers, r.group, r.topic, url)
	case daprComponent:
		return r.startContender(r.program("dapr"), r.brokers, r.group, r.topic, url)
	case bareClient:
		return r.startContender(r.program("app"), "-role=post", "-addr="+url,
			fmt.Sprint("-records=", r.shape.records), fmt.Sprint("-size=", r.shape.size))
	default:
		return r.startSidecar(ctx, "--webhook="+url)
	}
}

func (r *attempt) startSidecar(ctx context.Context, more ...string) error {
	subscribing, err := r.subscriptionFlags()
	if err != nil {
		return err
	}
	args := []string{
		"run", "--brokers=" + r.brokers,
		"--grpc-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0", "--health-listen=127.0.0.1:0",
	}
	if r.profileSeconds > 0 {
		args = append(args, "--pprof")
	}
	args = slices.Concat(args, subscribing, more, r.trial.sidecarFlags, strings.Fields(r.sidecarArgs))
	binary := r.options.sidecar
	if r.trial.released {
		binary = r.program("released")
	}
	if err := r.startContender("env", slices.Concat(r.mallocSettings, []string{binary}, args)...); err != nil {
		return err
	}
	line, err := r.contender.awaitLine(ctx, `"msg":"listening"`)
	if err != nil {
		return err
	}
	return json.Unmarshal(line, &r.sidecar)
}

// subscriptionFlags writes a file if there are several subscriptions. They are named by their numbers.
func (r *attempt) subscriptionFlags() ([]string, error) {
	if r.trial.subscriptions == 0 {
		return []string{"--group=" + r.group, "--topic=" + r.topic, "--start=earliest"}, nil
	}
	file := []byte("subscriptions:\n")
	for n, group := range r.groups() {
		file = fmt.Appendf(file, "  - {name: s%d, group: %s, topic: %s, start: earliest}\n", n, group, r.topic)
	}
	path := r.logPath(".yaml")
	return []string{"--config=" + path}, os.WriteFile(path, file, 0o644)
}

func (r *attempt) startContender(program string, args ...string) (err error) {
	r.contender, err = startProcess(exec.Command(program, args...), r.logPath(".log"), r.abort)
	return err
}

func (r *attempt) startApp(args ...string) error {
	command := append(r.appCommand(), args...)
	cmd := exec.Command(command[0], command[1:]...)
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	go func() {
		defer output.Close()
		for lines := json.NewDecoder(output); ; {
			var report tally.Report
			if lines.Decode(&report) != nil {
				return
			}
			r.reports <- report
		}
	}()
	cmd.Stdout = input
	r.app, err = startProcess(cmd, r.logPath(".app.log"), r.abort)
	return err
}

func (r *attempt) logPath(suffix string) string {
	return filepath.Join(r.out, "logs", r.trial.name+suffix)
}

// stop ends the app first when it would see the sidecar's stream end.
func (r *attempt) stop() {
	inOrder := []*process{r.contender, r.app}
	if r.trial.contender == sidecarStream {
		slices.Reverse(inOrder)
	}
	for _, p := range inOrder {
		if p != nil {
			p.stop()
		}
	}
	if r.registry != nil {
		r.registry.Close()
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/console"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dev"
	"github.com/kafkasidecar/kafka-sidecar/internal/dlq"
	"github.com/kafkasidecar/kafka-sidecar/internal/offsets"
	"github.com/kafkasidecar/kafka-sidecar/internal/peek"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

const releasedNames = "../../api/released/names.txt"

var freeze = flag.Bool("freeze", false, "add today's names to the released ones")

// This guards the names that buf does not see.
func TestReleasedNamesStay(t *testing.T) {
	current := slices.Concat(commandNames(), settingNames(t), routeNames(t), metricNames(t), chartNames(t), outputNames(t),
		variableNames(t), webhookNames(t), clientNames(t))
	for _, cause := range config.Causes() {
		current = append(current, "cause "+string(cause))
	}
	slices.Sort(current)
	for line := range strings.Lines(string(contents(t, releasedNames))) {
		if name := strings.TrimSpace(line); !slices.Contains(current, name) {
			t.Errorf("%q was released and is gone; keep it working beside its successor", name)
		}
	}
	if *freeze && !t.Failed() {
		must(t, os.WriteFile(releasedNames, []byte(strings.Join(slices.Compact(current), "\n")+"\n"), 0o644))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// commandNames leaves out the hidden flags, which repeat those of "run".
func commandNames() (names []string) {
	walk(newRootCommand(), func(cmd *cobra.Command) {
		names = append(names, "command "+cmd.CommandPath())
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden {
				return
			}
			name := "command " + cmd.CommandPath() + " --" + flag.Name
			names = append(names, name)
			if flag.Shorthand != "" {
				names = append(names, name+" -"+flag.Shorthand)
			}
			for _, choice := range config.Choices(flag) {
				names = append(names, name+" "+choice)
			}
		})
	})
	return names
}

// schema is the part of a JSON Schema that names keys.
type schema struct {
	Properties, Definitions map[string]schema
	Items                   *schema
	Ref                     string `json:"$ref"`
}

func (s schema) keys(prefix string, definitions map[string]schema) (names []string) {
	if name, ok := strings.CutPrefix(s.Ref, "#/definitions/"); ok {
		return definitions[name].keys(prefix, definitions)
	}
	if s.Items != nil {
		names = s.Items.keys(prefix, definitions)
	}
	for key, below := range s.Properties {
		names = append(append(names, prefix+key), below.keys(prefix+key+".", definitions)...)
	}
	return names
}

func schemaKeys(t *testing.T, prefix string, document []byte) []string {
	var root schema
	must(t, json.Unmarshal(document, &root))
	return root.keys(prefix, root.Definitions)
}

func settingNames(t *testing.T) []string {
	var document bytes.Buffer
	must(t, config.WriteSchema(&document))
	return schemaKeys(t, "setting ", document.Bytes())
}

func chartNames(t *testing.T) (names []string) {
	for _, chart := range []string{"kafka-sidecar", "kafka-sidecar-lib"} {
		names = append(names, schemaKeys(t, "value "+chart+" ", contents(t, "../../charts/"+chart+"/values.schema.json"))...)
	}
	return names
}

// namesInSource returns the pattern's first group, wherever it matches in the files that are no tests.
func namesInSource(t *testing.T, prefix, glob string, pattern *regexp.Regexp) (names []string) {
	paths, err := filepath.Glob("../../" + glob)
	must(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		for _, match := range pattern.FindAllSubmatch(contents(t, path), -1) {
			names = append(names, prefix+string(match[1]))
		}
	}
	if len(names) == 0 {
		t.Errorf("%s has no match for %s", glob, pattern)
	}
	return names
}

// variableNames has those that the clients read, and those that "sidecar dev" gives the app.
// The sidecar's own follow from the settings.
func variableNames(t *testing.T) []string {
	read, given := regexp.MustCompile(`variable\("(\w+)"\)`), regexp.MustCompile(`"([A-Z_]+)="`)
	return slices.Concat(
		namesInSource(t, "variable go ", "clients/go/*.go", read),
		namesInSource(t, "variable python ", "clients/python/src/kafka_sidecar/*.py", read),
		namesInSource(t, "variable typescript ", "clients/typescript/src/transport/*.ts", read),
		namesInSource(t, "variable dev ", "internal/dev/*.go", given),
	)
}

// handwrittenRoute leaves out the live page's routes, which only the page uses.
var handwrittenRoute = regexp.MustCompile(`"((?:GET|POST) /(?:v1/[^"]+|\w+))"`)

func routeNames(t *testing.T) []string {
	names := slices.Concat(
		namesInSource(t, "route ", "internal/server/*.go", handwrittenRoute),
		namesInSource(t, "route ", "internal/admin/*.go", handwrittenRoute),
	)
	var api struct{ Paths map[string]map[string]any }
	must(t, json.Unmarshal(contents(t, "../../api/openapi/kafkasidecar.swagger.json"), &api))
	for path, methods := range api.Paths {
		for method := range methods {
			names = append(names, "route "+strings.ToUpper(method)+" "+path)
		}
	}
	return names
}

var (
	ownSeries = regexp.MustCompile(`(?m)^((?:sidecar|messaging)_\w+)\{(.*)\}`)
	ownMetric = regexp.MustCompile(`(?:in\.counter\(|in\.gauge\(|\{)"(sidecar\.[\w.]+)"`)
	labelName = regexp.MustCompile(`(\w+)="`)
)

// metricNames scrapes a subscription that has every feature on, and about which everything is known.
func metricNames(t *testing.T) (names []string) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	sub := config.Subscription{
		Name: "s", Group: "g", CheckpointTopic: "c", Filter: "true", DecodeValue: true,
		RetryDelays: []time.Duration{time.Minute}, Publishing: config.Publishing{ExactlyOnce: true},
	}
	n, seconds, now := new(int64(1)), new(1.0), timestamppb.Now()
	status := []*pb.SubscriptionStatus{{
		Name: sub.Name, ConcurrencyLimit: new(int32(1)), DeadLettersPending: n,
		SchemaRegistry: &pb.SchemaRegistryStatus{Requests: map[string]int64{"ok": 1}},
		Partitions: []*pb.PartitionStatus{{
			LogStart: n, LogEnd: n, Committed: n, Lag: n, TimeLagSeconds: seconds, OldestOpenSeconds: seconds,
			CheckpointTime: now, OldestParkedTime: now, NextDueTime: now,
		}},
	}}
	meters, err := telemetry.Start(t.Context(), &config.Config{Subscriptions: []config.Subscription{sub}},
		func() []*pb.SubscriptionStatus { return status }, slog.New(slog.DiscardHandler))
	must(t, err)
	defer meters.Stop()
	meters.Observer(sub)(&delivery.Batch{})("failed")

	page := httptest.NewRecorder()
	meters.Metrics().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, series := range ownSeries.FindAllStringSubmatch(page.Body.String(), -1) {
		for _, label := range labelName.FindAllStringSubmatch(series[2], -1) {
			names = append(names, "metric "+series[1]+" "+label[1])
		}
	}
	for _, declared := range namesInSource(t, "", "internal/telemetry/*.go", ownMetric) {
		series := regexp.MustCompile(`(?m)^` + strings.ReplaceAll(declared, ".", "_") + `(_total|_seconds|_bytes)?\{`)
		if !series.Match(page.Body.Bytes()) {
			t.Errorf("the metric %s would not be guarded; switch on here what it needs", declared)
		}
	}
	return names
}

// outputNames has the keys of JSON output that is not the API's.
func outputNames(t *testing.T) []string {
	var line bytes.Buffer
	summary := console.LetterSummary{Out: &line, JSON: true}
	must(t, summary.Add(dlq.Letter{State: dlq.Unknown}))
	must(t, summary.Flush())
	return slices.Concat(
		objectKeys(t, "output dlq list --summary ", line.Bytes()),
		jsonKeys("output peek ", reflect.TypeFor[peek.Line]()),
		jsonKeys("output dev --report ", reflect.TypeFor[dev.Report]()),
		jsonKeys("output dlq list ", reflect.TypeFor[console.LetterJSON]()),
		jsonKeys("output offsets show ", reflect.TypeFor[offsets.Report]()),
		jsonKeys("output offsets reset ", reflect.TypeFor[offsets.Plan]()),
		jsonKeys("output offsets forget ", reflect.TypeFor[offsets.Forgotten]()),
	)
}

func objectKeys(t *testing.T, prefix string, object []byte) (names []string) {
	var members map[string]json.RawMessage
	must(t, json.Unmarshal(object, &members))
	for key := range members {
		names = append(names, prefix+key)
	}
	return names
}

func jsonKeys(prefix string, of reflect.Type) (names []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return jsonKeys(prefix, of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
				names = append(append(names, prefix+key), jsonKeys(prefix+key+".", field.Type)...)
			} else if field.Anonymous {
				names = append(names, jsonKeys(prefix, field.Type)...)
			}
		}
	default:
	}
	return names
}

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin/console"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/offsets"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

const releasedNames = "../../api/released/names.txt"

var freeze = flag.Bool("freeze", false, "add today's names to the released ones")

// This guards the names that buf does not see.
func TestReleasedNamesStay(t *testing.T) {
	current := slices.Concat(commandNames(), settingNames(t), routeNames(t), metricNames(t), chartNames(t), outputNames())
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
type schema struct{ Properties map[string]schema }

func (s schema) keys(prefix string) (names []string) {
	for key, below := range s.Properties {
		names = append(append(names, prefix+key), below.keys(prefix+key+".")...)
	}
	return names
}

func schemaKeys(t *testing.T, prefix string, document []byte) []string {
	var root schema
	must(t, json.Unmarshal(document, &root))
	return root.keys(prefix)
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

func routeNames(t *testing.T) (names []string) {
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
	labelName = regexp.MustCompile(`(\w+)="`)
)

// metricNames scrapes a subscription about which everything is known.
func metricNames(t *testing.T) (names []string) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	sub, n, seconds := config.Subscription{Name: "s", Group: "g", CheckpointTopic: "c"}, new(int64(1)), new(1.0)
	status := []*pb.SubscriptionStatus{{Name: sub.Name, Partitions: []*pb.PartitionStatus{{
		LogStart: n, LogEnd: n, Committed: n, Lag: n, TimeLagSeconds: seconds, OldestOpenSeconds: seconds, CheckpointTime: timestamppb.Now(),
	}}}}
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
	return names
}

func outputNames() []string {
	return slices.Concat(
		jsonKeys("output dlq list ", reflect.TypeFor[console.LetterJSON]()),
		jsonKeys("output offsets show ", reflect.TypeFor[offsets.Report]()),
		jsonKeys("output offsets reset ", reflect.TypeFor[offsets.Plan]()),
		jsonKeys("output offsets forget ", reflect.TypeFor[offsets.Forgotten]()),
	)
}

func jsonKeys(prefix string, of reflect.Type) (names []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return jsonKeys(prefix, of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
				names = append(append(names, prefix+key), jsonKeys(prefix+key+".", field.Type)...)
			}
		}
	default:
	}
	return names
}

//go:build charts

package charts

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func want[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || !bed.ContainsAll(err.Error(), parts...) {
		t.Errorf("want an error with %q, got: %v", parts, err)
	}
}

func TestLint(t *testing.T) {
	bed.Parallel(t)
	for _, args := range [][]string{
		{filepath.Join(workshop, libChart)},
		chartArgs(t, appChart, "sidecar-options.yaml", "app-options.yaml"),
	} {
		_, err := helm(append([]string{"lint", "--strict"}, args...)...)
		bed.Must(t, err)
	}
}

func TestLibraryKeepsTheWorkload(t *testing.T) {
	bed.Parallel(t)
	m := render(t, ownChart)
	pod := m.pod()
	want(t, pod.at("spec.initContainers").each("name"), []string{"proxy", "kafka-sidecar"})
	want(t, pod.at("spec.volumes").each("name"), []string{"sockets", "sidecar-settings"})
	want(t, pod.at("spec.containers.logs.lifecycle").exists(), false)
	want(t, pod.at("spec.containers.payouts.lifecycle").value,
		parse(t, "{postStart: {exec: {command: [warm-up]}}, preStop: {httpGet: {path: /drained, port: 7072}}}").value)
	want(t, pod.at("metadata.annotations.note").value, any("007"))
	want(t, pod.text("spec.securityContext.runAsUser"), "1000680000")
	want(t, m.kind("Deployment").text("spec.replicas"), "3")

	version := parse(t, readFile(t, "charts/kafka-sidecar-lib/Chart.yaml")).text("appVersion")
	want(t, pod.text("spec.initContainers.kafka-sidecar.image"), "kafka-sidecar:"+version)

	kept := render(t, ownChart, "{preStop: {exec: {command: [own]}}, sidecar: {keepAppPreStop: true}}")
	want(t, kept.pod().at("spec.containers.payouts.lifecycle.preStop").value, parse(t, "exec: {command: [own]}").value)
}

func TestGracePeriodCoversTheDrainAndTheApp(t *testing.T) {
	bed.Parallel(t)
	for _, c := range []struct{ chart, values, seconds string }{
		{appChart, "{}", "66"},
		{ownChart, "{}", "81"},
		{appChart, "{app: {stopSeconds: 0}, sidecar: {settings: {drain-timeout: 0}}}", "16"},
		{appChart, "sidecar: {settings: {drain-timeout: 1m30.2s}}", "137"},
		{appChart, "sidecar: {settings: {drain-timeout: 1m, subscriptions: [{name: a, drain-timeout: 5s}, {name: b}]}}", "106"},
		{appChart, "sidecar: {settings: {subscriptions: [{name: a, drain-timeout: 1h}, {name: b}]}}", "3646"},
	} {
		if got := render(t, c.chart, c.values).pod().text("spec.terminationGracePeriodSeconds"); got != c.seconds {
			t.Errorf("%s with %s: %s s, want %s", c.chart, c.values, got, c.seconds)
		}
	}
}

func TestKEDAWatchesEveryTopicByName(t *testing.T) {
	bed.Parallel(t)
	m := render(t, appChart, `
sidecar:
  keda: {enabled: true, lagThreshold: 2000000, metadata: {excludePersistentLag: true}}
  settings:
    brokers: "SASL_SSL://a, b:9093"
    subscriptions:
      - {name: one, topic: "refunds, orders"}
      - {name: two, group: audit, brokers: [c], topic: [logins]}`)
	triggers := m.kind("ScaledObject").at("spec.triggers")
	want(t, triggers.each("metadata.topic"), []string{"refunds", "orders", "logins"})
	want(t, triggers.each("metadata.consumerGroup"), []string{"payouts", "payouts", "audit"})
	want(t, triggers.each("metadata.bootstrapServers"), []string{"a:9092,b:9093", "a:9092,b:9093", "c:9092"})
	// The last three make KEDA wake a group that has no commits.
	want(t, triggers.items()[2].at("metadata").value, parse(t, `{
		bootstrapServers: "c:9092", consumerGroup: audit, topic: logins, lagThreshold: "2000000", excludePersistentLag: "true",
		offsetResetPolicy: latest, scaleToZeroOnInvalidOffset: "false", activationLagThreshold: "0"}`).value)
	want(t, m.kind("Deployment").at("spec.replicas").exists(), false)

	m = render(t, appChart, "sidecar: {settings: {topic: ^refunds}, keda: {enabled: true, topics: [refunds.eu]}}")
	want(t, m.kind("ScaledObject").at("spec.triggers").each("metadata.topic"), []string{"refunds.eu"})
}

func TestKEDAWarnsOfWhatItCannotRead(t *testing.T) {
	bed.Parallel(t)
	for values, warnings := range map[string]int{
		"env: [{name: SIDECAR_GROUP, valueFrom: {secretKeyRef: {name: a, key: b}}}, {name: SIDECAR_TOPIC, value: $(A)}]": 2,
		"settings: {subscriptions: [{kafka-config: /a, brokers: b}]}":                                                    1,
		"settings: {subscriptions: [{kafka-config: /a, brokers: b}]}, env: [{name: SIDECAR_GROUP, value: c}]":            0,
	} {
		out, err := helm(append([]string{"install", "payouts", "--dry-run=client"}, chartArgs(t, appChart, "sidecar: {keda: {enabled: true}, "+values+"}")...)...)
		bed.Must(t, err)
		manifests, notes, _ := strings.Cut(string(out), "NOTES:")
		want(t, []int{strings.Count(manifests, "KEDA takes"), strings.Count(notes, "KEDA takes")}, []int{warnings, warnings})
	}
}

func TestSelectorsFindTheAppAndNotTheCheck(t *testing.T) {
	bed.Parallel(t)
	m := render(t, appChart, "sidecar-options.yaml", "app-options.yaml")
	selects := func(selector, pod node) bool {
		for key, value := range selector.fields() {
			if pod.at("metadata.labels").fields()[key] != value {
				return false
			}
		}
		return true
	}
	for kind, path := range map[string]string{
		"Service": "spec.selector", "PodMonitor": "spec.selector.matchLabels", "PodDisruptionBudget": "spec.selector.matchLabels",
	} {
		if selector := m.kind(kind).at(path); !selects(selector, m.pod()) || selects(selector, m.checkPod()) {
			t.Errorf("the %s selects %v", kind, selector.value)
		}
	}
	want(t, m.checkPod().text("spec.serviceAccountName"), m.kind("ServiceAccount").text("metadata.name"))
}

func TestAlertsAndDashboardAreTheFiles(t *testing.T) {
	bed.Parallel(t)
	m := render(t, appChart, "app-options.yaml")
	rules := parse(t, readFile(t, "charts/kafka-sidecar/files/alerts.yaml"))
	want(t, m.kind("PrometheusRule").at("spec").value, rules.value)
	want(t, m.kind("ConfigMap").at("data").fields(),
		map[string]any{"kafka-sidecar.json": readFile(t, "charts/kafka-sidecar/files/dashboard.json")})

	names := rules.at("groups.kafka-sidecar.rules").each("alert")
	m = render(t, appChart, "alerts: {enabled: true, without: [SidecarGroupAbsent]}")
	want(t, m.kind("PrometheusRule").at("spec.groups.kafka-sidecar.rules").each("alert"),
		slices.DeleteFunc(names, func(name string) bool { return name == "SidecarGroupAbsent" }))
}

func TestBadValuesAreNamed(t *testing.T) {
	bed.Parallel(t)
	for _, c := range []struct{ chart, values, says string }{
		{appChart, "app: {image: ''}", "set app.image"},
		{appChart, "sidecar: {image: {repository: ''}}", "set sidecar.image.repository"},
		{appChart, "replicaCount: 2", "replicaCount"},
		{ownChart, "sidecar: {nativ: false}", "nativ"},
		{appChart, "sidecar: {settings: {group: 007}}", "/settings/group"},
		{appChart, "sidecar: {settings: {dead-leter-topic: failed}}", "dead-leter-topic"},
		{ownChart, "sidecar: {settings: {topci: refunds}}", "topci"},
		{ownChart, "sidecar: {settings: {subscriptions: [{name: a, log-level: debug}]}}", "log-level"},
		{ownChart, "sidecar: {settings: {routes: [{when: a, url: b}]}}", "url"},
		{ownChart, "sidecar: {settings: {subscriptions: [{webhook-topics: {a: {content_type: b}}}]}}", "content_type"},
		{appChart, "sidecar: {settings: {drain-timeout: 30}}", "like 45s"},
		{appChart, "sidecar: {settings: {health-listen: ':1'}}", "set sidecar.healthPort"},
		{appChart, "sidecar: {env: [{name: SIDECAR_DRAIN_TIMEOUT, value: 5m}]}", "sets SIDECAR_DRAIN_TIMEOUT"},
		{appChart, "sidecar: {staticMembership: true}", "needs a StatefulSet"},
		{appChart, "service: {enabled: true}", "app.ports"},
		{appChart, "alerts: {enabled: true, without: [Absent]}", "SidecarGroupAbsent"},
		{appChart, "sidecar: {keda: {enabled: true}, settings: {topic: '^a{1,2}'}}", `not "^a{1,2}"; list them in sidecar.keda.topics`},
		{appChart, "sidecar: {keda: {enabled: true}, settings: {topic: []}}", "sidecar.keda.topics"},
		{appChart, "sidecar: {keda: {enabled: true}, settings: {brokers: '${BROKERS}'}}", "metadata.bootstrapServers"},
		{appChart, "sidecar: {keda: {enabled: true}, settings: {partitions: 0}}", "fixed partitions"},
		{appChart, "sidecar: {keda: {enabled: true}, env: [{name: SIDECAR_PARTITIONS, value: '0'}]}", "remove SIDECAR_PARTITIONS"},
		{appChart, "sidecar: {keda: {enabled: true}, env: [{name: SIDECAR_RETRY_DELAYS, value: $(A)}]}", "set sidecar.keda.minReplicas to 1 or more"},
		{appChart, "sidecar: {keda: {enabled: true}, settings: {subscriptions: [{name: a}, {name: b, kafka-config: /b}]}}", "for both a and b"},
		{appChart, "sidecar: {keda: {enabled: true, minReplicas: 11}}", "above maxReplicas"},
		{appChart, "sidecar: {keda: {enabled: true}, settings: {ordering: key, retry-delays: [1m]}}", "set sidecar.keda.minReplicas to 1 or more"},
		{appChart, "sidecar: {keda: {enabled: true, topics: [a]}, settings: {subscriptions: [{name: a}, {name: b}]}}", "only one subscription"},
		{appChart, "sidecar: {keda: {enabled: true, metadata: {scaleToZeroOnInvalidOffset: true}}}", "still wakes"},
		{ownChart, "sidecar: {healthPort: 8080}", "already uses port 8080"},
		{ownChart, "sidecar: {appContainer: web}", "no such container"},
		{ownChart, "preStop: {sleep: {seconds: 5}}", "sidecar.keepAppPreStop"},
		{ownChart, `appended: "---\nkind: Service"`, "and nothing else"},
		{ownChart, `appended: "a: b: c"`, "not valid YAML"},
	} {
		_, err := helm(append([]string{"template", "payouts"}, chartArgs(t, c.chart, c.values)...)...)
		wantError(t, err, c.says)
	}
}

// The sidecar reads a value as text, and is lenient about its spelling. So the schema
// must take whatever type Helm makes of it.
func TestReleasedSettingsRenderWithAnyValue(t *testing.T) {
	bed.Parallel(t)
	names := regexp.MustCompile(`(?m)^setting ([^.\s]+)$`).FindAllStringSubmatch(readFile(t, "api/released/names.txt"), -1)
	want(t, len(names) > 40, true)
	for _, value := range []string{"off", "1.5", "KEY", "null", "[200, true, 1.5]", "{a: {webhook: 1, content-type: null}, b: 2}"} {
		settings := "sidecar:\n  settings:\n    x-anchors: {any: thing}\n    subscriptions: [{name: a, X: {a: b}, checkpoint-topic: off}]\n"
		for _, name := range names {
			// The released charts had rules for these.
			if !slices.Contains([]string{"brokers", "group", "topic", "subscriptions", "drain-timeout", "health-listen"}, name[1]) {
				settings += "    " + name[1] + ": " + value + "\n"
			}
		}
		render(t, appChart, settings)
	}
}

func TestOldClusterNeedsAPlainContainer(t *testing.T) {
	bed.Parallel(t)
	template := []string{"template", "payouts", "--kube-version", "v1.28.9-eks-1"}
	_, err := helm(slices.Concat(template, chartArgs(t, ownChart))...)
	wantError(t, err, "sidecar.native=false")
	out, err := helm(slices.Concat(template, chartArgs(t, ownChart, plainContainer))...)
	bed.Must(t, err)
	containers := parseManifest(t, out).pod().at("spec.containers")
	want(t, containers.each("name"), []string{"logs", "payouts", "kafka-sidecar"})
	want(t, containers.at("kafka-sidecar.restartPolicy").exists(), false)
}

func TestManualListsEveryValue(t *testing.T) {
	bed.Parallel(t)
	_, tables, _ := strings.Cut(readFile(t, "docs/kubernetes.md"), "\n## Values")
	var documented []string
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]+) \|`).FindAllStringSubmatch(tables, -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(row[1], -1) {
			documented = append(documented, name[1])
		}
	}
	var values []string
	var collect func(path string, schema node)
	collect = func(path string, schema node) {
		if schema.text("additionalProperties") != "false" || slices.Contains(documented, path) {
			values = append(values, path)
			return
		}
		for key, value := range schema.at("properties").fields() {
			if key != "global" && key != "sidecar" {
				collect(strings.TrimPrefix(path+"."+key, "."), node{value})
			}
		}
	}
	collect("", parse(t, readFile(t, "charts/kafka-sidecar/values.schema.json")))
	collect("sidecar", parse(t, readFile(t, "charts/kafka-sidecar-lib/values.schema.json")))
	want(t, slices.Sorted(slices.Values(documented)), slices.Sorted(slices.Values(values)))
}

package inject

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

const (
	leastSettings = "brokers: kafka\ngroup: payouts\ntopic: refunds\n"
	rootPod       = "containers: [{name: app}], securityContext: {runAsUser: 0}"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if diff := gocmp.Diff(wanted, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func testdata(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return string(content)
}

func file(t testing.TB, name, text string) File {
	var document yaml.Node
	must(t, yaml.Unmarshal([]byte(text), &document))
	if len(document.Content) == 0 {
		return File{Name: name}
	}
	return File{Name: name, Root: document.Content[0]}
}

// options adds lines to the least settings.
func options(t testing.TB, settings string, set ...string) Options {
	return Options{Image: "sidecar:v2", Settings: new(file(t, "sidecar.yaml", leastSettings+settings)), Set: set}
}

// deployment takes the pod's spec, in flow style without its braces. That is on line 6.
func deployment(name, pod string) string {
	return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: %s}\nspec:\n  template:\n    spec: {%s}\n",
		name, cmp.Or(pod, "containers: [{name: app}]"))
}

func rollout(name, target string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: %s}\nspec:\n  replicas: 3\n"+
		"  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: %s}\n", name, target)
}

func join(documents ...string) string { return strings.Join(documents, "---\n") }

// run also checks that a second run changes nothing.
func run(t *testing.T, input string, o Options) Result {
	t.Helper()
	result, err := Run(input, o)
	must(t, err)
	again, err := Run(result.Manifests, o)
	must(t, err)
	want(t, again.Manifests, result.Manifests)
	return result
}

func resourcesOf(t *testing.T, text string) []*manifest.Resource {
	t.Helper()
	stream, err := manifest.Read(text)
	must(t, err)
	return stream.Resources()
}

func withSidecar(t *testing.T, text string) (names []string) {
	for _, r := range resourcesOf(t, text) {
		if r.Get("spec", "template", "metadata", "annotations", settingsAnnotation) != nil {
			names = append(names, r.String())
		}
	}
	return names
}

func TestOnlyTheLinesOfTheSidecarChange(t *testing.T) {
	o := Options{
		Image: "registry.example.com/kafka-sidecar:v2", Workloads: []string{"payouts"},
		Settings: new(file(t, "sidecar.yaml", testdata(t, "sidecar.yaml"))), Values: []File{file(t, "values.yaml", testdata(t, "values.yaml"))},
	}
	input, wanted := testdata(t, "shop.yaml"), testdata(t, "shop.injected.yaml")
	want(t, run(t, input, o), Result{Manifests: wanted})

	crlf := strings.NewReplacer("\n", "\r\n")
	want(t, run(t, crlf.Replace(input), o).Manifests, crlf.Replace(wanted))

	// Neither comments nor quotes nor the order of keys roll the pods.
	restyled := strings.Replace(testdata(t, "sidecar.yaml"), "group: payouts", "# a note", 1) + `"group": 'payouts'`
	o.Settings = new(file(t, "sidecar.yaml", restyled))
	want(t, run(t, input, o).Manifests, wanted)

	o.Image, o.Set = "registry.example.com/kafka-sidecar:v3", []string{"settings.drain-timeout=1m"}
	updated := strings.NewReplacer(":v2", ":v3", "Seconds: 81", "Seconds: 121", "          filter:", "          drain-timeout: 1m\n          filter:")
	want(t, run(t, wanted, o).Manifests, updated.Replace(wanted))
}

func TestSettingsStayAsTheyWereTyped(t *testing.T) {
	o := options(t, "dead-letter-topic: 010\nretry-topic: on\nordering: key\nretry-delays: 1m\nrate: 1.50\n")
	pod := resourcesOf(t, run(t, deployment("a", ""), o).Manifests)[0].Get("spec", "template")
	want(t, pod.Text("metadata", "annotations", settingsAnnotation),
		"brokers: kafka\ndead-letter-topic: 010\ngroup: payouts\non-fatal: hold\nordering: key\nrate: 1.50\nretry-delays: 1m\nretry-topic: \"on\"\ntopic: refunds")
}

func TestChoiceOfWorkloads(t *testing.T) {
	database := strings.Replace(deployment("db", ""), "Deployment", "StatefulSet", 1)
	inline := strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout").Replace(deployment("a", ""))
	others := join(strings.Replace(database, "apps/v1", "apps.kruise.io/v1beta1", 1), strings.Replace(deployment("job", ""), "Deployment", "DaemonSet", 1))
	namespaced := join(deployment("a, namespace: x", ""), deployment("a, namespace: z", ""))
	for _, c := range []struct{ input, names, wanted string }{
		{join(others, deployment("a", "")), "", "deployment/a"},
		{database, "", "statefulset/db"},
		{inline, "", "rollout/a"},
		{join(database, deployment("a", ""), deployment("b", "")), "a b a", "deployment/a deployment/b"},
		{join(database, deployment("db", "")), "deployments.apps/db", "deployment/db"},
		{join(database, deployment("db", "")), "sts/db", "statefulset/db"},
		{namespaced, "z/Deployment/a", "z/deployment/a"},
		{join(rollout("r", "a"), deployment("a", "")), "", "deployment/a"},
		{join(rollout("a", "a"), deployment("a", ""), database), "a", "deployment/a"},
		{join(rollout("r, namespace: x", "a"), namespaced), "ro/r", "x/deployment/a"},
	} {
		o := options(t, "")
		o.Workloads = strings.Fields(c.names)
		want(t, withSidecar(t, run(t, c.input, o).Manifests), strings.Fields(c.wanted))
	}
}

// The Deployment's own replicas must stay 0, or both would run pods.
func TestKEDAScalesTheRolloutAndNotWhatItRefersTo(t *testing.T) {
	input := join(rollout("r", "a"), deployment("a", "")+"  replicas: 0\n  selector: {matchLabels: {app: a}}\n")
	out := resourcesOf(t, run(t, input, options(t, "", "keda.enabled=true", "disruptionBudget.enabled=true")).Manifests)
	want(t, fmt.Sprint(out), "[rollout/r poddisruptionbudget/r scaledobject/r deployment/a]")
	target := out[2].Get("spec", "scaleTargetRef")
	want(t, target.Text("apiVersion")+" "+target.Text("kind")+" "+target.Text("name"), "argoproj.io/v1alpha1 Rollout r")
	want(t, []string{out[0].Text("spec", "replicas"), out[3].Text("spec", "replicas"), out[1].Text("spec", "selector", "matchLabels", "app")}, []string{"", "0", "a"})
}

func TestKEDAWatchesWhatTheSidecarReads(t *testing.T) {
	const (
		given   = "kafka:9092 payouts refunds"
		ownFile = "subscriptions: [{kafka-config: /etc/sidecar/secrets/kafka/file}]"
		unknown = "env=[{name: SIDECAR_GROUP, valueFrom: {secretKeyRef: {name: a, key: b}}}, {name: SIDECAR_TOPIC, value: $(A)}]"
	)
	for _, c := range []struct {
		settings string
		set      []string
		watched  string
		warnings int
	}{
		{"", []string{"env=[{name: SIDECAR_GROUP, value: old}, {name: SIDECAR_GROUP, value: ' audit '}]"}, "kafka:9092 audit refunds", 0},
		{"", []string{"env=[{name: SIDECAR_BROKERS, value: other}, {name: SIDECAR_TOPIC, value: logins}]"}, "kafka:9092 payouts logins", 0},
		{"", []string{"env=[{name: SIDECAR_GROUP, value: ' '}, {name: SIDECAR_RETRY_DELAYS}]"}, given, 0},
		{"", []string{"env=[{name: SIDECAR_PARTITIONS, value: '0'}]", "keda.maxReplicas=1"}, given, 0},
		{"", []string{unknown}, given, 2},
		{"", []string{unknown, "keda.topics=[a]", "keda.metadata.consumerGroup=b"}, "kafka:9092 b a", 0},
		{ownFile, nil, given, 1},
		{ownFile, []string{"env=[{name: SIDECAR_GROUP, value: audit}]"}, "kafka:9092 audit refunds", 0},
	} {
		result := run(t, deployment("a", ""), options(t, c.settings, append(c.set, "keda.enabled=true", "secrets=[kafka]")...))
		trigger := resourcesOf(t, result.Manifests)[1].Items("spec", "triggers")[0].Get("metadata")
		want(t, trigger.Text("bootstrapServers")+" "+trigger.Text("consumerGroup")+" "+trigger.Text("topic"), c.watched)
		want(t, strings.Count(fmt.Sprint(result.Warnings), "KEDA takes"), c.warnings)
	}
}

func TestKRMFunctionTakesItsValuesFromItsConfig(t *testing.T) {
	const input = `apiVersion: config.kubernetes.io/v1
kind: ResourceList
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: a}
  spec: {template: {spec: {containers: [{name: app}]}}}
functionConfig:
  kind: KafkaSidecar
  spec:
    image: {repository: sidecar, tag: v2}
    podMonitor: {enabled: true}
    settings: {brokers: kafka, group: payouts, topic: refunds}
`
	out := run(t, input, Options{}).Manifests
	want(t, withSidecar(t, out), []string{"deployment/a"})
	want(t, fmt.Sprint(resourcesOf(t, out)), "[deployment/a podmonitor/a-sidecar]")
	_, functionConfig, _ := strings.Cut(input, "functionConfig")
	want(t, strings.HasSuffix(out, "functionConfig"+functionConfig), true)
}

func TestImageIsNeverLatest(t *testing.T) {
	for given, wanted := range map[string]string{
		"registry:5000/sidecar": "registry:5000/sidecar:v9", "registry:5000/sidecar:v2": "registry:5000/sidecar:v2", "sidecar@sha256:0a": "sidecar@sha256:0a",
	} {
		o := options(t, "", "image.tag=v9")
		o.Image = given
		pod := resourcesOf(t, run(t, deployment("a", ""), o).Manifests)[0].Get("spec", "template", "spec")
		want(t, pod.Items("initContainers")[0].Text("image"), wanted)
	}
}

func TestGracePeriodThatWasSetAnewIsTheAppsOwn(t *testing.T) {
	out := run(t, deployment("a", ""), options(t, "")).Manifests
	again := run(t, strings.Replace(out, graceKey+": 66", graceKey+": 10", 1), options(t, "")).Manifests
	want(t, again, strings.Replace(out, graceKey+": 66", graceKey+": 46", 1))
}

func TestSidecarKeepsItsOwnUserInAPodThatRunsAsRoot(t *testing.T) {
	out := run(t, deployment("a", rootPod), options(t, "", "securityContext.runAsUser=65532")).Manifests
	pod := resourcesOf(t, out)[0].Get("spec", "template", "spec")
	want(t, pod.Text("securityContext", "runAsUser"), "0")
	want(t, pod.Items("initContainers")[0].Text("securityContext", "runAsUser"), "65532")
}

func TestWarnings(t *testing.T) {
	checked := run(t, deployment("a", ""), options(t, "", "offsetsCheck.enabled=true")).Manifests
	withSecret := func(input, name string) string {
		return join(input, "apiVersion: v1\nkind: Secret\nmetadata: {name: "+name+"}\n")
	}
	hashed := withSecret(deployment("a", ""), "prod-login-7g2h9tk5bm")
	for _, c := range []struct{ input, settings, says string }{
		{hashed, "", "mounts the Secret login, but the input has prod-login-7g2h9tk5bm"},
		{withSecret(hashed, "login"), "", ""},
		{withSecret(deployment("a", ""), "login-production"), "", ""},
		{deployment("a", "containers: [{name: app}, {name: logs}]"), "", `"app" is taken for the app`},
		{deployment("a", "containers: [{name: app}, {name: istio-proxy}]"), "", "istio-proxy may stop before"},
		{deployment("a", "initContainers: [{name: istio-proxy, restartPolicy: Always}], containers: [{name: app}]"), "", ""},
		{deployment("a", "initContainers: [{name: migrate, ports: [{containerPort: 7072}]}], containers: [{name: app, ports: [{containerPort: 7071, protocol: UDP}]}]"), "", ""},
		{deployment("a", ""), "api-token-file: /home/me/token", "sidecar.yaml:4: api-token-file: no volume"},
		{deployment("a", ""), "api-token-file: /var/run/secrets/tokens/api", ""},
		{checked, "", "cronjob/a-offsets-check: offsetsCheck is not enabled"},
	} {
		warnings := run(t, c.input, options(t, c.settings, "secrets=[login]")).Warnings
		if len(warnings) != min(len(c.says), 1) || !strings.Contains(strings.Join(warnings, ""), c.says) {
			t.Errorf("want a warning with %q, got %q", c.says, warnings)
		}
	}
}

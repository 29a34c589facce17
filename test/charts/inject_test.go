//go:build charts

package charts

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const withoutSidecar = "withoutSidecar: true"

// injectFlags gives "sidecar inject" the files that chartArgs gives Helm.
func injectFlags(t *testing.T, values ...string) (flags []string) {
	t.Helper()
	for _, arg := range append([]string{"testdata/own/values.yaml"}, chartArgs(t, ownChart, values...)[1:]...) {
		if arg != "--values" {
			path, err := filepath.Abs(arg)
			bed.Must(t, err)
			flags = append(flags, "--values="+path)
		}
	}
	return flags
}

func inject(t *testing.T, manifests []byte, flags ...string) []byte {
	t.Helper()
	result := bed.Command{Args: append([]string{"inject"}, flags...), Stdin: string(manifests)}.Exec(t)
	if result.Code != 0 {
		t.Fatalf("sidecar inject: %s", result.Stderr)
	}
	return []byte(result.Stdout)
}

func template(t *testing.T, values ...string) []byte {
	t.Helper()
	out, err := helm(append([]string{"template", "payouts"}, chartArgs(t, ownChart, values...)...)...)
	bed.Must(t, err)
	return out
}

// byKind parses the settings too, since Helm breaks their long lines.
func byKind(t *testing.T, text []byte) map[string]any {
	t.Helper()
	m, resources := parseManifest(t, text), map[string]any{}
	for _, pod := range []node{m.pod(), m.checkPod()} {
		if annotations := pod.at("metadata.annotations"); annotations.exists() {
			annotations.fields()["kafka-sidecar/settings"] = parse(t, annotations.text("kafka-sidecar/settings")).value
		}
	}
	for _, resource := range m {
		resources[resource.text("kind")] = resource.value
	}
	want(t, len(resources), len(m))
	return resources
}

func TestInjectGivesWhatTheLibraryGives(t *testing.T) {
	bed.Parallel(t)
	for name, c := range map[string]struct {
		// workload holds the values of the team's own chart.
		workload string
		values   []string
	}{
		"least":           {},
		"every option":    {values: []string{"sidecar-options.yaml"}},
		"plain container": {values: []string{"sidecar-options.yaml", plainContainer, "sidecar: {appContainer: ''}"}},
		"static members with a long name": {
			workload: "{workloadKind: StatefulSet, workloadName: " + strings.Repeat("payouts-", 7) + "eu}",
			values:   []string{"sidecar-options.yaml", "sidecar: {staticMembership: yes}"},
		},
		"own hook": {workload: "preStop: {exec: {command: [own]}}", values: []string{"sidecar: {keepAppPreStop: true}"}},
		"defaults removed": {values: []string{`
sidecar:
  resources: null
  securityContext: {readOnlyRootFilesystem: null, runAsUser: 1000680000, capabilities: {drop: [ALL, NET_RAW]}}
  settings: {on-fatal: null, drain-timeout: 0}`}},
		"settings of every shape": {values: []string{`
sidecar:
  env:
    - {name: PASSWORD, valueFrom: {secretKeyRef: {name: kafka, key: password}}}
    - {name: MODE, value: "on"}
  settings:
    x-login: &login {security.protocol: SASL_SSL, sasl.mechanism: PLAIN, sasl.username: "010"}
    X: {<<: *login, sasl.password: "${PASSWORD}", fetch.min.bytes: 1}
    topic: ["007", "on", '^refunds\..*']
    checkpoint-topic: off
    drain-timeout: 1m30.2s
    memory: 100000000
    rate: 0.5
    pprof: true
    filter: '!tombstone && key != "a #b: {{ c }}" && topic != "a name that makes this line so long that Helm breaks it"'
    webhook: http://127.0.0.1:8080/${POD_NAME}
    routes:
      - when: |
          value.total > 100 &&
            value.currency == "€"
        webhook: http://127.0.0.1:8080/large`}},
		"subscriptions": {values: []string{`
sidecar:
  keda: {enabled: true, minReplicas: 1, lagThreshold: 2000000, metadata: {excludePersistentLag: true, version: 3}}
  offsetsCheck: {enabled: true}
  disruptionBudget: {enabled: true}
  settings:
    brokers: "a, b:9093"
    drain-timeout: 1m
    subscriptions:
      - {name: one, topic: "refunds, orders", drain-timeout: 5s, ordering: key, retry-delays: [1m]}
      - {name: two, group: audit, brokers: ["SSL://c"], drain-timeout: 10s, checkpoint-topic: false}`}},
		"variables that beat the settings": {values: []string{`
sidecar:
  keda: {enabled: true}
  env:
    - {name: SIDECAR_GROUP, value: old}
    - {name: SIDECAR_GROUP, value: " audit "}
    - {name: SIDECAR_TOPIC, value: "logins, orders"}
    - {name: SIDECAR_BROKERS, valueFrom: {secretKeyRef: {name: kafka, key: brokers}}}
    - {name: SIDECAR_RETRY_DELAYS, value: ""}`}},
		"keys without a value": {values: []string{`
sidecar:
  keda: {enabled: true}
  offsetsCheck: {enabled: true}
  settings:
    drain-timeout: 5m
    subscriptions: [{drain-timeout: null, partitions: null}]`}},
	} {
		t.Run(name, func(t *testing.T) {
			bed.Parallel(t)
			flags := injectFlags(t, c.values...)
			plain, fromChart := template(t, c.workload, withoutSidecar), template(t, append(c.values, c.workload)...)
			wanted := byKind(t, fromChart)
			want(t, byKind(t, inject(t, plain, flags...)), wanted)

			// Going from the chart to the command rolls no pod, and nothing of an earlier sidecar is left behind.
			want(t, string(inject(t, fromChart, flags...)), string(fromChart))
			earlier := inject(t, plain, append(injectFlags(t), "--secret=a,b,c", "--set=keepAppPreStop=true", "--set=healthPort=9999",
				"--set=settings.drain-timeout=7m")...)
			want(t, byKind(t, inject(t, earlier, flags...)), wanted)
		})
	}
}

func TestInjectTakesTheSettingsFileAsTheLibraryTakesItsValues(t *testing.T) {
	bed.Parallel(t)
	const settings = `{topic: [refunds, "007"], group: payouts, brokers: "kafka:9092", filter: '!tombstone', checkpoint-topic: off}`
	injected := inject(t, template(t, withoutSidecar), "--config", bed.File(t, "sidecar.yaml", settings), "--image", "kafka-sidecar:v2",
		"--secret", "login", "--set", "appContainer=payouts", "--set", "sidecar.volumeMounts=[{name: sockets, mountPath: /run/sidecar}]")
	fromChart := template(t, "sidecar: {image: {tag: v2}, secrets: [login], settings: "+settings+"}")
	want(t, parseManifest(t, injected)[0].value, parseManifest(t, fromChart)[0].value)
}

// The library takes no Rollout, so the Deployment that it gives is the measure.
func testInjectedWorkloadsOnCluster(t *testing.T, server *apiServer) {
	namespace := server.restrictedNamespace(t)
	wanted := render(t, ownChart).kind("Deployment").at("spec").value
	for kind, apiVersion := range map[string]string{"Deployment": "apps/v1", "StatefulSet": "apps/v1", "Rollout": "argoproj.io/v1alpha1"} {
		plain := strings.NewReplacer("apps/v1", apiVersion, "namespace: default", "namespace: "+namespace).
			Replace(string(template(t, withoutSidecar, "workloadKind: "+kind)))
		workload := parseManifest(t, inject(t, []byte(plain), injectFlags(t)...)).kind(kind)
		want(t, workload.at("spec").value, wanted)
		path := "/apis/" + apiVersion + "/namespaces/" + namespace + "/" + strings.ToLower(kind) + "s?fieldValidation=Strict"
		bed.Must(t, server.call(t, http.MethodPost, path, workload.value))
		bed.Must(t, server.createPod(t, namespace, workload.at("spec.template")))
	}
}

func testPostRendererOnCluster(t *testing.T, server *apiServer) {
	bed.Must(t, os.Mkdir(filepath.Join(workshop, "bin"), 0o755))
	bed.Must(t, os.Symlink(bed.Binary(t), filepath.Join(workshop, "bin", "sidecar")))
	_, err := helm("plugin", "install", filepath.Join(workshop, "post-renderer"))
	bed.Must(t, err)
	flags := injectFlags(t, "sidecar-options.yaml")
	args := append(chartArgs(t, ownChart, withoutSidecar), "--post-renderer", "kafka-sidecar")
	for _, flag := range flags {
		args = append(args, "--post-renderer-args="+flag)
	}
	namespace := server.restrictedNamespace(t)
	m := server.install(t, namespace, "payouts", args)
	want(t, m.kinds(), strings.Fields("CronJob Deployment PodDisruptionBudget PodMonitor ScaledObject"))
	want(t, m.pod().at("spec.initContainers").each("name"), []string{"proxy", "kafka-sidecar"})
	bed.Must(t, server.createPod(t, namespace, m.pod()))
	bed.Must(t, server.createPod(t, namespace, m.checkPod()))

	// The server has filled in its defaults. Only a new generation rolls the pods.
	generationAfter := func(more ...string) string {
		path := "/apis/apps/v1/namespaces/" + namespace + "/deployments/payouts"
		stored, err := server.send(t, http.MethodGet, path, nil)
		bed.Must(t, err)
		for _, option := range []string{"podMonitor", "disruptionBudget", "keda", "offsetsCheck"} {
			more = append(more, "--set="+option+".enabled=false")
		}
		stored, err = server.send(t, http.MethodPut, path+"?fieldValidation=Strict", inject(t, stored, append(more, flags...)...))
		bed.Must(t, err)
		return parse(t, string(stored)).text("metadata.generation")
	}
	want(t, generationAfter(), "1")
	want(t, generationAfter("--set=settings.max-attempts=9"), "2")
}

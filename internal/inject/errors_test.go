package inject

import (
	"strings"
	"testing"
)

// secret stands where people put one. No message may show it.
const secret = "hunter2"

func wantRefusal(t *testing.T, input string, o Options, parts ...string) {
	t.Helper()
	result, err := Run(input, o)
	if err == nil || result.Manifests != "" || strings.Contains(err.Error(), secret) {
		t.Errorf("want an error with %q and no output, got %v and %d bytes", parts, err, len(result.Manifests))
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got: %v", part, err)
		}
	}
}

func TestBadManifestsAreNamed(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n"
	pod := func(spec string) string { return join(service, deployment("a", spec)) }
	two := join(deployment("a", ""), deployment("b", ""))
	const at = "document 2, line 10: deployment/a: "
	for _, c := range []struct{ input, workload, set, says string }{
		{input: "", says: "no manifests"},
		{input: service, says: "no Deployment, StatefulSet or Argo Rollout; it has service/web (document 1, line 1)"},
		{input: two, says: "--workload among deployment/a (document 1, line 1), deployment/b (document 2, line 8)"},
		{input: pod(""), workload: "web", says: "no such workload; choose among deployment/a"},
		{input: join(deployment("a, namespace: x", ""), deployment("a, namespace: z", "")), workload: "a", says: "among x/deployment/a"},
		{input: rollout("r", "a"), says: `line 6: rollout/r: its pods are those of Deployment "a", which is not in the input`},
		{input: join(rollout("r, namespace: x", "a"), deployment("a, namespace: z", "")), workload: "r", says: "not in the input"},
		{input: pod("containers: []"), says: at + "its pod template has no list of containers"},
		{input: pod("containers: [app]"), says: at + "this item of containers has no name"},
		{input: pod("containers: [{name: app}], volumes: {name: v}"), says: at + "volumes must be a list"},
		{input: pod("containers: [{name: app, lifecycle: []}]"), says: at + "expected lines"},
		{input: pod("containers: [{name: app}], terminationGracePeriodSeconds: 30s"), says: at + "terminationGracePeriodSeconds must be a number"},
		{input: pod("containers: [{name: app}, {name: kafka-sidecar}]"), says: at + "a container is called kafka-sidecar already"},
		{input: pod("containers: [{name: linkerd-proxy}, {name: app}]"), says: at + "the first container is a mesh's proxy"},
		{input: pod("containers: [{name: app, lifecycle: {preStop: {sleep: {seconds: 5}}}}]"), says: at + `container "app" has a preStop hook`},
		{input: pod("containers: [{name: app, ports: [{containerPort: 7072}]}]"), says: "--set healthPort"},
		{input: pod("containers: [{name: app, ports: [{containerPort: 7071}]}]"), says: "the setting http-listen"},
		{input: pod("containers: [{name: app, ports: [{name: sidecar-health}]}]"), says: "rename it"},
		{input: pod("containers: [{name: app}], initContainers: [{name: p, restartPolicy: Always, ports: [{containerPort: 7070}]}]"), says: at + `container "p" has the port 7070`},
		{input: pod("containers: [{name: app}], volumes: [{name: sidecar-settings}]"), says: at + "the sidecar needs the name sidecar-settings"},
		{input: pod(""), set: "volumeMounts=[{name: sockets, mountPath: /run}]", says: `volumeMounts names "sockets"`},
		{input: pod(""), set: "appContainer=web", says: `the pod's containers are ["app"]`},
		{input: pod(""), set: "staticMembership=true", says: "needs a StatefulSet"},
		{input: pod(rootPod), says: at + "the pod runs as root"},
		{input: deployment(`""`, ""), set: "podMonitor.enabled=true", says: "set metadata.name"},
		{input: strings.Replace(two, "Deployment", "deployment", 1), says: `line 1: deployment/a: "apps/v1" has no kind "deployment"`},
		{input: strings.Replace(two, "apps/v1", "extensions/v1beta1", 1), workload: "a", says: `"extensions/v1beta1" has no kind "Deployment"`},
		{
			input: join(pod(""), "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: a}\n"), set: "disruptionBudget.enabled=true",
			says: "document 3, line 12: poddisruptionbudget/a: disruptionBudget.enabled makes a resource of this name",
		},
	} {
		o := options(t, "")
		if o.Workloads = strings.Fields(c.workload); c.set != "" {
			o.Set = []string{c.set}
		}
		wantRefusal(t, c.input, o, c.says)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	const login = "X:\n  security.protocol: SASL_SSL\n  sasl.mechanism: PLAIN\n  sasl.username: u\n"
	for settings, says := range map[string]string{
		"dead-leter-topic: failed":                                  `sidecar.yaml:4: dead-leter-topic: unknown key; the nearest is "dead-letter-topic"`,
		"on-fatal: wait":                                            "sidecar.yaml:4: on-fatal: unknown value",
		"retry-delays: 1m":                                          "sidecar.yaml:4: retry-delays",
		"group: again":                                              "sidecar.yaml:4: line 2 sets this key too",
		"filter: !tombstone":                                        "put the value in quotes",
		"health-listen: ':1'":                                       "--set healthPort",
		"http-listen: 127.0.0.1:7072":                               "healthPort 7072 is also the port of http-listen",
		"drain-timeout: PT1M":                                       "sidecar.yaml:4: the grace period is derived from drain-timeout",
		"webhook: ${HOME}":                                          "list each under env in --values",
		"kafka-config: client.properties":                           "sidecar.yaml:4: kafka-config: the pod has no files from this machine",
		"api-token-file: " + secret:                                 "put the file in a Secret",
		"api-token-file: /etc/sidecar/secrets/api/token":            "add --secret api",
		"kafka-config: /etc/sidecar/configmaps/client/a":            "add client to configMaps",
		login + "  sasl.password: " + secret:                        "sidecar.yaml:8: sasl.password would stand in the manifests",
		login + "  sasl.password: ${PASSWORD:-" + secret + "}":      "sasl.password would stand",
		"x-unused: {sasl.password: " + secret + "}":                 "sasl.password would stand",
		"webhook: http://app:" + secret + "@127.0.0.1:8080/":        "the password in the URL of webhook would stand",
		"x-long: " + strings.Repeat("a", maxSettingsBytes):          "a pod's annotations hold",
		"subscriptions: [{X: ['ssl.key.password=" + secret + "']}]": "ssl.key.password would stand",
	} {
		wantRefusal(t, deployment("a", ""), options(t, settings), says)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for values, says := range map[string]string{
		"[a]":                      "values.yaml:1: expected lines",
		"settings: a":              "values.yaml:1: settings: expected lines",
		"sidecar:\n  nativ: false": `values.yaml:2: nativ: unknown value; the nearest is "native"`,
		"brokers: kafka":           "a settings file goes to --config",
		"keda:\n  enabled: true\n  maxReplicas: 0":             "values.yaml:3: field keda.maxReplicas",
		"secrets: [Login]":                                     "values.yaml:1: field secrets[0]",
		"env: [{name: PORT, value: 8080}]":                     "the value of PORT; put it in quotes",
		"env: [{name: SIDECAR_DRAIN_TIMEOUT, value: 5m}]":      "env sets SIDECAR_DRAIN_TIMEOUT",
		"env: [{name: SIDECAR_MAX_BATCH, value: many}]":        "SIDECAR_MAX_BATCH: ",
		"keda: {enabled: true, minReplicas: 11}":               "above maxReplicas",
		"keda: {enabled: true, topics: [^a]}":                  "KEDA needs topics by name",
		"keda: {enabled: true, metadata: {topic: a}}":          "remove keda.metadata.topic",
		"keda: {enabled: true, metadata: {consumerGroup: ''}}": "set keda.metadata.consumerGroup",
		"{keda: {enabled: true}, settings: {partitions: 0}}":   "fixed partitions",

		"{keda: {enabled: true}, env: [{name: SIDECAR_PARTITIONS, value: '0'}]}":                                             "remove SIDECAR_PARTITIONS",
		"{keda: {enabled: true}, env: [{name: SIDECAR_TOPIC, value: ^a}]}":                                                   "KEDA needs topics by name",
		"{keda: {enabled: true}, env: [{name: SIDECAR_RETRY_DELAYS, value: 1m}], settings: {ordering: key}}":                 "set keda.minReplicas to 1 or more",
		"{keda: {enabled: true}, env: [{name: SIDECAR_RETRY_DELAYS, value: $(A)}], settings: {ordering: key}}":               "set keda.minReplicas to 1 or more",
		"{keda: {enabled: true, metadata: {consumerGroup: a}}, settings: {subscriptions: [{name: a}, {name: b, group: b}]}}": "for both a and b",
		"{keda: {enabled: true}, settings: {ordering: key, retry-delays: 1m}}":                                               "set keda.minReplicas to 1 or more",
	} {
		o := options(t, "")
		o.Values = []File{file(t, "values.yaml", values)}
		wantRefusal(t, deployment("a", ""), o, says)
	}
	for says, change := range map[string]func(*Options){
		"set --image":             func(o *Options) { o.Image = "" },
		"is not REPOSITORY:TAG":   func(o *Options) { o.Image = "sidecar:" },
		"set --config":            func(o *Options) { o.Settings = nil },
		"--secret: field secrets": func(o *Options) { o.Secrets = []string{"./password.txt"} },
		"PATH=VALUE":              func(o *Options) { o.Set = []string{"native"} },
		"--set: field healthPort": func(o *Options) { o.Set = []string{"healthPort=80"} },
	} {
		o := options(t, "")
		change(&o)
		wantRefusal(t, deployment("a", ""), o, says)
	}
}

//go:build charts

package charts

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const (
	plainContainer = "sidecar: {native: false}"
	staticMembers  = "{kind: StatefulSet, sidecar: {staticMembership: true}}"
)

func TestRestrictedClusterAcceptsTheCharts(t *testing.T) {
	// Its start needs much CPU, so the other tests wait for it.
	server := startAPIServer(t)
	bed.Parallel(t)
	server.define(t, "argoproj.io", "v1alpha1", "Rollout")
	server.define(t, "keda.sh", "v1alpha1", "ScaledObject")
	server.define(t, "monitoring.coreos.com", "v1", "PodMonitor")
	server.define(t, "monitoring.coreos.com", "v1", "PrometheusRule")
	server.create(t, "/apis/scheduling.k8s.io/v1/priorityclasses", "{metadata: {name: payments}, value: 1}")

	const extras = " CronJob PodDisruptionBudget PodMonitor ScaledObject"
	for name, c := range map[string]struct {
		chart, release string
		values         []string
		kinds          string
	}{
		"least":           {chart: appChart, kinds: "Deployment ServiceAccount"},
		"plain container": {chart: appChart, values: []string{plainContainer, "serviceAccount: {create: false}"}, kinds: "Deployment"},
		"every option": {
			chart: appChart, values: []string{"sidecar-options.yaml", "app-options.yaml"},
			kinds: "ConfigMap Deployment PrometheusRule Service ServiceAccount" + extras,
		},
		"static members with a long name": {
			chart: appChart, release: strings.Repeat("n", 52), values: []string{"sidecar-options.yaml", "app-options.yaml", staticMembers},
			kinds: "ConfigMap PrometheusRule Service Service ServiceAccount StatefulSet" + extras,
		},
		"library":              {chart: ownChart, kinds: "Deployment"},
		"library with options": {chart: ownChart, values: []string{"sidecar-options.yaml", plainContainer}, kinds: "Deployment" + extras},
	} {
		t.Run(name, func(t *testing.T) {
			bed.Parallel(t)
			namespace := server.restrictedNamespace(t)
			m := server.install(t, namespace, cmp.Or(c.release, "payouts"), chartArgs(t, c.chart, c.values...))
			want(t, m.kinds(), slices.Sorted(strings.FieldsSeq(c.kinds)))
			bed.Must(t, server.createPod(t, namespace, m.pod()))
			if m.checkPod().exists() {
				bed.Must(t, server.createPod(t, namespace, m.checkPod()))
			}
		})
	}

	t.Run("inject as a post-renderer and on what the cluster returns", func(t *testing.T) {
		bed.Parallel(t)
		testPostRendererOnCluster(t, server)
	})

	t.Run("inject on each kind of workload", func(t *testing.T) {
		bed.Parallel(t)
		testInjectedWorkloadsOnCluster(t, server)
	})

	t.Run("inject as a Kustomize function", func(t *testing.T) {
		bed.Parallel(t)
		testKustomizeFunctionOnCluster(t, server)
	})

	t.Run("an upgrade to a sidecar that may be root is refused", func(t *testing.T) {
		bed.Parallel(t)
		namespace := server.restrictedNamespace(t)
		server.install(t, namespace, "payouts", chartArgs(t, appChart))
		m := server.install(t, namespace, "payouts", chartArgs(t, appChart, "sidecar: {securityContext: {runAsNonRoot: false}}"))
		wantError(t, server.createPod(t, namespace, m.pod()), "violates PodSecurity", "kafka-sidecar")
	})
}

package inject

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// A companion is a resource that goes with a workload, if the value called option enables it.
type companion struct {
	option           string
	apiVersion, kind string
	name             string
	spec             func() (object, error)
}

func (s *sidecar) companions(w workload) []companion {
	// KEDA puts 9 characters before the name of its autoscaler, and a Job's name is 11 longer than its CronJob's.
	scaler, check := shorten(w.Name, 54), shorten(w.Name+"-offsets-check", 52)
	return []companion{
		{"podMonitor", "monitoring.coreos.com/v1", "PodMonitor", w.Name + "-sidecar", func() (object, error) { return s.podMonitor(w), nil }},
		{"disruptionBudget", "policy/v1", "PodDisruptionBudget", w.Name, func() (object, error) { return s.disruptionBudget(w), nil }},
		{"keda", "keda.sh/v1alpha1", "ScaledObject", scaler, func() (object, error) { return s.scaledObject(w) }},
		{"offsetsCheck", "batch/v1", "CronJob", check, func() (object, error) { return s.offsetsCheck(w, check), nil }},
	}
}

// addCompanions replaces those that came with an earlier sidecar, and removes no resource.
func (s *sidecar) addCompanions(w workload, hadSidecar bool, resources []*manifest.Resource) error {
	for _, c := range s.companions(w) {
		existing := find(resources, c.apiVersion, c.kind, w.Namespace, c.name)
		if !s.enabled(c.option) {
			if existing != nil && hadSidecar && c.kind == "CronJob" {
				s.warn("%s: %s is not enabled, so this keeps its old settings; enable it, or remove the CronJob", existing, c.option)
			}
			continue
		}
		spec, err := c.spec()
		switch {
		case err != nil:
			return err
		case w.Name == "":
			return w.Errorf(nil, "%s.enabled makes a resource that is called after the workload; set metadata.name", c.option)
		case existing == nil:
			w.Accompany(manifest.From(object{"apiVersion": c.apiVersion, "kind": c.kind, "metadata": s.metadata(w, c), "spec": spec}))
		case !hadSidecar:
			return existing.Errorf(nil, "%s.enabled makes a resource of this name; remove this one, or switch that off", c.option)
		default:
			// Its other metadata is what Helm, Kustomize or the cluster knows it by.
			for _, label := range manifest.From(s.labels(w, c)).Members() {
				existing.Mapping("metadata").Mapping("labels").Set(label.Key, label.Value)
			}
			existing.Set("spec", spec)
		}
	}
	if s.enabled("keda") {
		// Otherwise every apply would undo KEDA's choice.
		w.Get("spec").Delete("replicas")
	}
	return nil
}

func (v values) enabled(option string) (on bool) {
	switchedOn := v.tree.Get(option, "enabled")
	return switchedOn != nil && switchedOn.YAML().Decode(&on) == nil && on
}

func (v values) metadata(w workload, c companion) object {
	metadata := object{"name": c.name}
	if w.Namespace != "" {
		metadata["namespace"] = w.Namespace
	}
	if labels := v.labels(w, c); len(labels) > 0 {
		metadata["labels"] = labels
	}
	return metadata
}

func (v values) labels(w workload, c companion) object {
	labels := asObject(w.Get("metadata", "labels"))
	maps.Copy(labels, asObject(v.tree.Get(c.option, "labels")))
	return labels
}

func asObject(mapping *manifest.Node) object {
	members := object{}
	for _, m := range mapping.Members() {
		members[m.Key] = m.Value
	}
	return members
}

// shorten cuts a name to a length, and keeps names that differ apart.
func shorten(name string, length int) string {
	if len(name) <= length {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.Trim(name[:length-7], "-."), sum[:3])
}

func (v values) podMonitor(w workload) object {
	endpoint := object{"port": portName, "path": "/metrics", "interval": v.tree.Get("podMonitor", "interval")}
	return object{"selector": w.selector(), "podMetricsEndpoints": []any{endpoint}}
}

func (v values) disruptionBudget(w workload) object {
	return object{"selector": w.selector(), "maxUnavailable": v.tree.Get("disruptionBudget", "maxUnavailable")}
}

// offsetsCheck has pods without the workload's labels, which would put them behind the app's Service.
func (s *sidecar) offsetsCheck(w workload, name string) object {
	options := s.tree.Get("offsetsCheck")
	labels, annotations := asObject(options.Get("podLabels")), asObject(options.Get("podAnnotations"))
	labels["kafka-sidecar/offsets-check"] = name
	annotations[settingsAnnotation] = w.template().Text("metadata", "annotations", settingsAnnotation)

	// A StatefulSet's claims are not among the pod's volumes, and stay behind.
	var volumes, mounts []*manifest.Node
	for _, volume := range w.pod().Items("volumes") {
		if own := slices.DeleteFunc(s.mounts(), func(m *manifest.Node) bool { return m.Text("name") != volume.Text("name") }); len(own) > 0 {
			volumes, mounts = append(volumes, volume), append(mounts, own...)
		}
	}
	var containers []any
	for i, sub := range subscriptionsOf(s.given) {
		args := []string{"offsets", "check", "--subscription=" + sub.name()}
		if margin := options.Text("margin"); margin != "" {
			args = append(args, "--margin="+margin)
		}
		container := s.commonContainer()
		container["name"], container["args"], container["volumeMounts"] = fmt.Sprint("check-", i), args, mounts
		containers = append(containers, container)
	}
	pod := object{"restartPolicy": "Never", "volumes": volumes, "containers": containers}
	for _, key := range []string{
		"serviceAccountName", "automountServiceAccountToken", "imagePullSecrets", "securityContext",
		"nodeSelector", "tolerations", "dnsPolicy", "dnsConfig", "hostAliases",
	} {
		pod[key] = w.pod().Get(key)
	}
	return object{
		"schedule": options.Get("schedule"), "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 1, "failedJobsHistoryLimit": 1,
		"jobTemplate": object{"spec": object{
			"backoffLimit": 1, "activeDeadlineSeconds": 600,
			"template": object{"metadata": object{"labels": labels, "annotations": annotations}, "spec": pod},
		}},
	}
}

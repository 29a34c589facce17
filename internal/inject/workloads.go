package inject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

const (
	statefulSetKind = "StatefulSet"
	rolloutKind     = "Rollout"
)

// workloadGroups has the API group of each kind that takes the sidecar.
var workloadGroups = map[string]string{"Deployment": "apps", statefulSetKind: "apps", rolloutKind: "argoproj.io"}

// A workload is a Deployment, a StatefulSet or an Argo Rollout.
type workload struct {
	*manifest.Resource
	// holder has the pod template. It is the workload itself, or what a Rollout's
	// workloadRef names. It is nil if that is not in the input.
	holder *manifest.Resource
}

func (w workload) template() *manifest.Node {
	if w.holder.Kind == "PodTemplate" {
		return w.holder.Get("template")
	}
	return w.holder.Get("spec", "template")
}

func (w workload) pod() *manifest.Node { return w.template().Get("spec") }

func (w workload) selector() *manifest.Node {
	return cmp.Or(w.Get("spec", "selector"), w.holder.Get("spec", "selector"))
}

// chooseWorkloads never guesses among several: one of them may be a database.
func chooseWorkloads(resources []*manifest.Resource, names []string) (chosen []workload, err error) {
	all := findWorkloads(resources)
	for _, r := range resources {
		if isMistyped(r) && (len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return isCalled(r, name) })) {
			return nil, r.Errorf(nil, "%q has no kind %q; write Deployment or StatefulSet with apps/v1, or Rollout with argoproj.io/v1alpha1", r.APIVersion, r.Kind)
		}
	}
	switch {
	case len(resources) == 0:
		return nil, errors.New("the input has no manifests; pipe them in, and write the output to another file than the input")
	case len(all) == 0:
		return nil, fmt.Errorf("the input has no Deployment, StatefulSet or Argo Rollout; it has %s", describe(resources))
	case len(names) == 0 && len(all) > 1:
		return nil, fmt.Errorf("the input has several workloads; choose with --workload among %s", describe(all))
	case len(names) == 0:
		chosen = all
	}
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(all), func(w workload) bool { return !isCalled(w.Resource, name) && !isCalled(w.holder, name) })
		switch {
		case len(named) == 0:
			return nil, fmt.Errorf("--workload %s: the input has no such workload; choose among %s", name, describe(all))
		case len(named) > 1:
			return nil, fmt.Errorf("--workload %s: several have this name; choose among %s", name, describe(named))
		case !slices.Contains(chosen, named[0]):
			chosen = append(chosen, named[0])
		}
	}
	for _, w := range chosen {
		if err := w.checkShape(); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// findWorkloads counts a Rollout and the Deployment that it refers to as one.
func findWorkloads(resources []*manifest.Resource) (all []workload) {
	referred := map[*manifest.Resource]bool{}
	for _, r := range resources {
		if !isWorkload(r) {
			continue
		}
		w := workload{Resource: r, holder: r}
		if ref := r.Get("spec", "workloadRef"); r.Kind == rolloutKind && !ref.IsNull() {
			w.holder = find(resources, ref.Text("apiVersion"), ref.Text("kind"), r.Namespace, ref.Text("name"))
			referred[w.holder] = true
		}
		all = append(all, w)
	}
	return slices.DeleteFunc(all, func(w workload) bool { return referred[w.Resource] })
}

func isWorkload(r *manifest.Resource) bool {
	group, known := workloadGroups[r.Kind]
	return known && r.Group() == group
}

// isMistyped is true of what was meant for a workload. Passing it over would give the
// sidecar to another. Operators' kinds of the same name have a domain as their group.
func isMistyped(r *manifest.Resource) bool {
	for kind, group := range workloadGroups {
		if strings.EqualFold(r.Kind, kind) && (r.Group() == group || !strings.Contains(r.Group(), ".")) {
			return !isWorkload(r)
		}
	}
	return false
}

// find falls back on a match in which only one side names its namespace, since the other's is given on apply.
func find(resources []*manifest.Resource, apiVersion, kind, namespace, name string) (found *manifest.Resource) {
	for _, r := range resources {
		switch {
		case r.APIVersion != apiVersion || r.Kind != kind || r.Name != name:
		case r.Namespace == namespace:
			return r
		case r.Namespace == "" || namespace == "":
			found = r
		}
	}
	return found
}

// isCalled takes NAME, KIND/NAME or NAMESPACE/KIND/NAME, with a kind as kubectl takes it.
func isCalled(r *manifest.Resource, given string) bool {
	parts := strings.Split(given, "/")
	slices.Reverse(parts)
	if r == nil || len(parts) > 3 || parts[0] != r.Name || len(parts) == 3 && parts[2] != r.Namespace {
		return false
	}
	if len(parts) == 1 {
		return true
	}
	kind, _, _ := strings.Cut(strings.ToLower(parts[1]), ".")
	short := map[string]string{"deploy": "deployment", "sts": "statefulset", "ro": "rollout"}
	return cmp.Or(short[kind], strings.TrimSuffix(kind, "s")) == strings.ToLower(r.Kind)
}

func describe[R interface {
	fmt.Stringer
	At(*manifest.Node) string
}](resources []R) string {
	const most = 12
	var names []string
	for _, r := range resources[:min(len(resources), most)] {
		names = append(names, fmt.Sprintf("%s (%s)", r, r.At(nil)))
	}
	if len(resources) > most {
		names = append(names, fmt.Sprintf("%d more", len(resources)-most))
	}
	return strings.Join(names, ", ")
}

// checkShape makes sure of the mappings and lists that get additions.
func (w workload) checkShape() error {
	if ref := w.Get("spec", "workloadRef"); w.holder == nil {
		return w.Errorf(ref, "its pods are those of %s %q, which is not in the input; pipe in both", ref.Text("kind"), ref.Text("name"))
	}
	template, pod := w.template(), w.pod()
	if len(pod.Items("containers")) == 0 {
		return w.holder.Errorf(cmp.Or(pod, template), "its pod template has no list of containers; if it is a Kustomize patch, pipe in the output of \"kustomize build\"")
	}
	mappings := []*manifest.Node{template.Get("metadata"), template.Get("metadata", "annotations")}
	for _, key := range []string{"initContainers", "containers", "volumes"} {
		if list := pod.Get(key); !list.IsNull() && !list.IsList() {
			return w.holder.Errorf(list, "%s must be a list, whose items start with \"- name: NAME\"", key)
		}
		for _, item := range pod.Items(key) {
			if item.Text("name") == "" {
				return w.holder.Errorf(item, "this item of %s has no name; give it one", key)
			}
			mappings = append(mappings, item.Get("lifecycle"))
		}
	}
	for _, n := range mappings {
		if !n.IsNull() && !n.IsMapping() {
			return w.holder.Errorf(n, "expected lines of the form \"key: value\"")
		}
	}
	return nil
}

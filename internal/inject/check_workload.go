package inject

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// checkWorkload refuses a workload in which the sidecar could not run.
func (s *sidecar) checkWorkload(w workload, earlier *earlier) error {
	if s.StaticMembership && w.Kind != statefulSetKind {
		return w.Errorf(nil, "staticMembership needs a StatefulSet, whose pods keep their names")
	}
	if root := s.findRootUser(w); root != nil {
		return w.holder.Errorf(root, "the pod runs as root, which the sidecar's runAsNonRoot forbids; use --set securityContext.runAsUser=%d", imageUser)
	}
	s.warnOfProxies(w)
	return errors.Join(append(s.findPortClashes(w), s.checkVolumes(w, earlier)...)...)
}

// findRootUser finds what the API server would accept, and the kubelet would then refuse to start.
func (s *sidecar) findRootUser(w workload) *manifest.Node {
	user, own := w.pod().Get("securityContext", "runAsUser"), s.tree.Get("securityContext")
	if user.Text() == "0" && own.Get("runAsUser").IsNull() && own.Text("runAsNonRoot") == "true" {
		return user
	}
	return nil
}

// warnOfRenamed is about Kustomize's generators, which add a hash to a name.
func (s *sidecar) warnOfRenamed(resources []*manifest.Resource, kind string, names []string) {
	for _, name := range names {
		hashed := regexp.MustCompile(`(^|-)` + regexp.QuoteMeta(name) + `-(.+-)?[2456789bcdfghkmt]{10}$`)
		i := slices.IndexFunc(resources, func(r *manifest.Resource) bool { return r.Kind == kind && hashed.MatchString(r.Name) })
		if i >= 0 && find(resources, "v1", kind, "", name) == nil {
			s.warn("the sidecar mounts the %s %s, but the input has %s; run this command as a Kustomize function, or set disableNameSuffixHash",
				kind, name, resources[i].Name)
		}
	}
}

// warnOfProxies is about a proxy that may stop before the sidecar does.
func (s *sidecar) warnOfProxies(w workload) {
	late := w.pod().Items("containers")
	if initial := w.pod().Items("initContainers"); s.Native && slices.ContainsFunc(initial, isSidecar) {
		late = append(late, initial[slices.IndexFunc(initial, isSidecar):]...)
	}
	if i := slices.IndexFunc(late, isMeshProxy); i >= 0 {
		s.warn("%s: %s may stop before the sidecar's last commit, so that records repeat; run it as a native sidecar before %s, or route Kafka's ports around it",
			w, late[i].Text("name"), containerName)
	}
}

// findPortClashes leaves out the init containers that end before the sidecar starts.
func (s *sidecar) findPortClashes(w workload) (problems []error) {
	beside := slices.DeleteFunc(w.pod().Items("initContainers"), func(c *manifest.Node) bool { return c.Text("restartPolicy") != "Always" })
	for _, container := range slices.DeleteFunc(append(beside, w.pod().Items("containers")...), isSidecar) {
		for _, port := range container.Items("ports") {
			refuse := func(what, fix string) {
				problems = append(problems, w.holder.Errorf(port, "container %q has the port %s, which the sidecar uses; %s", container.Text("name"), what, fix))
			}
			switch number := port.Text("containerPort"); {
			case port.Text("name") == portName:
				refuse(portName, "rename it")
			case port.Text("protocol") != "" && port.Text("protocol") != "TCP":
			case number == fmt.Sprint(s.HealthPort):
				refuse(number, "choose another with --set healthPort=PORT")
			case s.apiPorts[number] != "":
				refuse(number, "choose another with the setting "+s.apiPorts[number])
			}
		}
	}
	return problems
}

func (s *sidecar) checkVolumes(w workload, earlier *earlier) (problems []error) {
	volumes := slices.DeleteFunc(w.pod().Items("volumes"), earlier.addedVolume)
	for _, claim := range w.Items("spec", "volumeClaimTemplates") {
		volumes = append(volumes, claim.Get("metadata"))
	}
	for _, mount := range s.mounts() {
		switch name := mount.Text("name"); {
		case isOwnMount(mount) && named(volumes, name) != nil:
			problems = append(problems, w.holder.Errorf(named(volumes, name), "the sidecar needs the name %s for a volume of its own; rename this one", name))
		case !isOwnMount(mount) && named(volumes, name) == nil:
			problems = append(problems, w.holder.Errorf(w.pod(), "volumeMounts names %q, but the pod has no such volume; add it to the pod's volumes", name))
		}
	}
	return problems
}

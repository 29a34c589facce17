package inject

import (
	"cmp"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

const (
	drainedPath = "/drained"
	graceKey    = "terminationGracePeriodSeconds"
	// After the drain, the last commit has 10 s and leaving the group 6 s.
	commitAndLeaveSeconds = 10 + 6
	// defaultGraceSeconds is Kubernetes' own.
	defaultGraceSeconds = 30
)

// addToPod puts each addition where the earlier one was.
func (s *sidecar) addToPod(w workload, earlier *earlier) error {
	if err := cmp.Or(s.holdApp(w, earlier), s.lengthenGrace(w, earlier)); err != nil {
		return err
	}
	// The chart breaks long lines, and that alone is no reason to roll the pods.
	if settings, _ := manifest.Parse(s.text); earlier == nil || !manifest.Equal(earlier.settings, settings) {
		w.template().Mapping("metadata").Mapping("annotations").Set(settingsAnnotation, s.text)
	}
	s.addVolumes(w.pod(), earlier)
	s.addContainer(w.pod())
	return nil
}

// holdApp holds back the app's SIGTERM until the sidecar has drained.
func (s *sidecar) holdApp(w workload, earlier *earlier) error {
	app, err := s.findApp(w)
	if err != nil {
		return err
	}
	hook := app.Get("lifecycle", "preStop")
	needsHook := len(hook.Members()) == 0
	if !needsHook && !earlier.addedHook(app) && !s.KeepAppPreStop {
		return w.holder.Errorf(hook, "container %q has a preStop hook, and can have only one; remove it, or make it wait for http://127.0.0.1:%d%s and use --set keepAppPreStop=true",
			app.Text("name"), s.HealthPort, drainedPath)
	}
	// An earlier hook follows the port, or moves if another container is the app now.
	for _, container := range w.pod().Items("containers") {
		switch lifecycle := container.Get("lifecycle"); {
		case !earlier.addedHook(container):
		case !needsHook:
			lifecycle.Get("preStop", "httpGet").Set("port", s.HealthPort)
		case len(lifecycle.Members()) == 1:
			container.Delete("lifecycle")
		default:
			lifecycle.Delete("preStop")
		}
	}
	if needsHook {
		app.Mapping("lifecycle").Set("preStop", object{"httpGet": object{"path": drainedPath, "port": s.HealthPort}})
	}
	return nil
}

func (s *sidecar) findApp(w workload) (*manifest.Node, error) {
	containers := slices.DeleteFunc(w.pod().Items("containers"), isSidecar)
	var names []string
	for _, container := range containers {
		names = append(names, container.Text("name"))
	}
	switch {
	case len(names) == 0:
		return nil, w.holder.Errorf(w.pod(), "the pod has no container but the sidecar; add the app's")
	case s.AppContainer != "" && !slices.Contains(names, s.AppContainer):
		return nil, w.holder.Errorf(containers[0], "appContainer is %q, but the pod's containers are %q", s.AppContainer, names)
	case s.AppContainer == "" && isMeshProxy(containers[0]):
		return nil, w.holder.Errorf(containers[0], "the first container is a mesh's proxy; name the app's with --set appContainer=NAME, among %q", names)
	case s.AppContainer == "" && len(slices.DeleteFunc(slices.Clone(containers), isMeshProxy)) > 1:
		s.warn("%s: %q is taken for the app, whose stop waits for the sidecar; name the app with --set appContainer=NAME", w, names[0])
	}
	return named(containers, cmp.Or(s.AppContainer, names[0])), nil
}

func isSidecar(container *manifest.Node) bool { return container.Text("name") == containerName }

func isMeshProxy(container *manifest.Node) bool {
	return slices.Contains([]string{"istio-proxy", "linkerd-proxy", "consul-dataplane", "kuma-sidecar"}, container.Text("name"))
}

// lengthenGrace makes room for the sidecar's stop before the app's, which keeps its own time.
func (s *sidecar) lengthenGrace(w workload, earlier *earlier) error {
	app := defaultGraceSeconds
	if given := w.pod().Get(graceKey); !given.IsNull() {
		if given.IsString() || given.YAML().Decode(&app) != nil || app < 0 || app > 1<<31 {
			return w.holder.Errorf(given, "%s must be a number of seconds, without quotes or a unit", graceKey)
		}
		// A period that is shorter than the earlier addition was set anew, for the app alone.
		if added := earlier.addedSeconds(); app >= added {
			app -= added
		}
	}
	w.pod().Set(graceKey, s.drainSeconds+commitAndLeaveSeconds+app)
	return nil
}

func (s *sidecar) addVolumes(pod *manifest.Node, earlier *earlier) {
	volumes := pod.Items("volumes")
	place := slices.IndexFunc(volumes, earlier.addedVolume)
	if volumes = slices.DeleteFunc(volumes, earlier.addedVolume); place < 0 {
		place = len(volumes)
	}
	for i, own := range s.ownVolumes() {
		volumes = slices.Insert(volumes, place+i, manifest.From(own.volume))
	}
	pod.SetItems("volumes", volumes)
}

// addContainer adds it last, so that a mesh's proxy outlives the last commit.
func (s *sidecar) addContainer(pod *manifest.Node) {
	list, other := "initContainers", "containers"
	if !s.Native {
		list, other = other, list
	}
	if named(pod.Items(other), containerName) != nil {
		pod.SetItems(other, slices.DeleteFunc(pod.Items(other), isSidecar))
	}
	if container := named(pod.Items(list), containerName); container != nil {
		container.Replace(s.container())
	} else {
		pod.SetItems(list, append(pod.Items(list), manifest.From(s.container())))
	}
}

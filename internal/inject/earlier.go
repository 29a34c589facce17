package inject

import (
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// An earlier sidecar is one that a pod template has already, from this command or
// from the chart. All that was added with it can be told from the template itself.
// Nil stands for none.
type earlier struct {
	container *manifest.Node
	settings  *manifest.Node
}

func findEarlier(w workload) (*earlier, error) {
	container := named(allContainers(w.pod()), containerName)
	if container == nil {
		return nil, nil
	}
	settings, err := manifest.Parse(w.template().Text("metadata", "annotations", settingsAnnotation))
	if err != nil || !settings.IsMapping() {
		return nil, w.holder.Errorf(container, "a container is called %s already, but the annotation %s does not hold its settings; remove or rename that container",
			containerName, settingsAnnotation)
	}
	return &earlier{container: container, settings: settings}, nil
}

func allContainers(pod *manifest.Node) []*manifest.Node {
	return append(pod.Items("initContainers"), pod.Items("containers")...)
}

func named(items []*manifest.Node, name string) *manifest.Node {
	if i := slices.IndexFunc(items, func(item *manifest.Node) bool { return item.Text("name") == name }); i >= 0 {
		return items[i]
	}
	return nil
}

func (e *earlier) addedVolume(volume *manifest.Node) bool {
	return e != nil && isOwnMount(named(e.container.Items("volumeMounts"), volume.Text("name")))
}

func (e *earlier) addedHook(container *manifest.Node) bool {
	get := container.Get("lifecycle", "preStop", "httpGet")
	return e != nil && get.Text("path") == drainedPath && get.Text("port") == named(e.container.Items("ports"), portName).Text("containerPort")
}

// addedSeconds is how much longer it made the grace period.
func (e *earlier) addedSeconds() int {
	if e == nil {
		return 0
	}
	drain, _ := drainSeconds(e.settings)
	return drain + commitAndLeaveSeconds
}

package inject

import (
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// Whatever is accepted gets the sidecar, a second run changes nothing, and the
// resources that got no sidecar are the same as before.
func FuzzInject(f *testing.F) {
	f.Add(strings.Replace(testdata(f, "shop.yaml"), "StatefulSet", "DaemonSet", 1), uint8(0))
	f.Add(join(rollout("r", "a"), deployment("a", "volumes: [{name: v}], containers: [&a {name: app}, {<<: *a, name: logs}]")), uint8(1))
	f.Add(`{"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [{"metadata": {"name": "a"}, "spec": {"template": {"spec": {"containers": [{"name": "a"}]}}}}]}`, uint8(1))
	var sidecars []*sidecar
	for _, set := range [][]string{nil, {"native=false", "secrets=[a]", "keda.enabled=true", "offsetsCheck.enabled=true"}} {
		s, err := newSidecar(options(f, "", set...), nil)
		must(f, err)
		sidecars = append(sidecars, s)
	}
	f.Fuzz(func(t *testing.T, input string, choice uint8) {
		add := func(text string) (string, error) {
			stream, err := manifest.Read(text)
			if err != nil {
				return "", err
			}
			return new(*sidecars[int(choice)%len(sidecars)]).addToStream(stream, nil)
		}
		output, err := add(input)
		if err != nil {
			return
		}
		again, err := add(output)
		must(t, err)
		want(t, again, output)

		before, after := resourcesOf(t, input), resourcesOf(t, output)
		was, is := findWorkloads(before)[0], findWorkloads(after)[0]
		want(t, named(allContainers(is.pod()), containerName).Text("image"), "sidecar:v2")
		for _, r := range before {
			kept := r == was.Resource || r == was.holder || r.Kind == "CronJob" || r.Kind == "ScaledObject"
			for _, now := range after {
				kept = kept || manifest.Equal(r.Node, now.Node)
			}
			if !kept {
				t.Errorf("%s has changed in:\n%s", r, output)
			}
		}
	})
}

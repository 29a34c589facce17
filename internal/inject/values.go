package inject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/charts"
	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// values are those of the library chart, without the settings. docs/kubernetes.md describes each.
type values struct {
	Image struct {
		Repository, Tag, Digest string
		PullPolicy              string `yaml:"pullPolicy"`
	}
	Secrets          []string
	ConfigMaps       []string `yaml:"configMaps"`
	Native           bool
	StaticMembership bool                   `yaml:"staticMembership"`
	RackFromLabel    string                 `yaml:"rackFromLabel"`
	HealthPort       int                    `yaml:"healthPort"`
	ReadinessProbe   struct{ Enabled bool } `yaml:"readinessProbe"`
	AppContainer     string                 `yaml:"appContainer"`
	KeepAppPreStop   bool                   `yaml:"keepAppPreStop"`
	KEDA             struct {
		MinReplicas  int `yaml:"minReplicas"`
		MaxReplicas  int `yaml:"maxReplicas"`
		LagThreshold int `yaml:"lagThreshold"`
	}

	// image is the whole reference.
	image string
	// tree has all values, for those that go into the manifests as they are.
	tree *manifest.Node
}

func (t *valueTree) decode(options Options) (v values, err error) {
	v.tree = t.root
	if err := t.root.YAML().Decode(&v); err != nil {
		return v, fmt.Errorf("the values: %w", err)
	}
	for _, name := range options.Secrets {
		if !slices.Contains(v.Secrets, name) {
			v.Secrets = append(v.Secrets, name)
		}
	}
	v.image, err = v.imageReference(options.Image)
	return v, cmp.Or(err, v.checkEnv())
}

// imageReference gives an image with neither a tag nor a digest the chart's tag, and so never "latest".
func (v values) imageReference(given string) (string, error) {
	chart, err := manifest.Parse(charts.LibraryChart)
	tag := cmp.Or(v.Image.Tag, chart.Text("appVersion"))
	switch {
	case strings.Contains(given, "://") || strings.ContainsAny(given, " \t\r\n") || strings.HasSuffix(given, ":") || strings.HasPrefix(given, ":"):
		return "", fmt.Errorf("--image: %q is not REPOSITORY:TAG, such as registry.example.com/kafka-sidecar:%s", given, tag)
	case strings.ContainsAny(given[strings.LastIndex(given, "/")+1:], ":@"):
		return given, nil
	case given == "" && v.Image.Repository == "":
		return "", errors.New("set --image to where you pushed the sidecar's image")
	}
	reference := cmp.Or(given, v.Image.Repository) + ":" + tag
	if v.Image.Digest != "" {
		reference += "@" + v.Image.Digest
	}
	return reference, err
}

func (v values) checkEnv() error {
	for _, variable := range v.tree.Items("env") {
		name, value := variable.Text("name"), variable.Get("value")
		if slices.Contains([]string{configVariable, healthVariable, "SIDECAR_DRAIN_TIMEOUT"}, name) {
			return fmt.Errorf("env sets %s, which the pod's hooks and grace period depend on; use the settings and healthPort", name)
		}
		if !value.IsNull() && !value.IsString() {
			return fmt.Errorf("env: Kubernetes takes only text as the value of %s; put it in quotes", name)
		}
	}
	return nil
}

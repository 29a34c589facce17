//go:build charts

// Package charts tests the Helm charts with the real helm, kube-apiserver and
// sidecar. Run it with "make test-charts".
package charts

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const (
	repository = "../.."
	appChart   = "kafka-sidecar"
	libChart   = "kafka-sidecar-lib"
	// ownChart is a user's, which includes the library.
	ownChart = "own"
)

// workshop holds copies of the charts, with their dependencies built.
var workshop string

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	var err error
	if workshop, err = os.MkdirTemp("", "sidecar-charts-"); err == nil {
		defer os.RemoveAll(workshop)
		err = buildCharts()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return bed.Main(m)
}

func buildCharts() error {
	err := errors.Join(
		os.CopyFS(workshop, os.DirFS(filepath.Join(repository, "charts"))),
		os.CopyFS(filepath.Join(workshop, ownChart), os.DirFS("testdata/own")))
	for _, chart := range []string{appChart, ownChart} {
		if err == nil {
			_, err = helm("dependency", "update", filepath.Join(workshop, chart))
		}
	}
	return err
}

// helm knows nothing of the clusters and repositories of whoever runs the tests.
func helm(args ...string) ([]byte, error) {
	cmd := exec.Command("helm", args...)
	cmd.Env = []string{"HOME=" + filepath.Join(workshop, "home"), "PATH=" + filepath.Join(workshop, "bin")}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return out, nil
}

// chartArgs names the chart and its values, on top of the least that it needs.
// Each of values is a file in testdata/values, or YAML.
func chartArgs(t *testing.T, chart string, values ...string) []string {
	t.Helper()
	args := []string{filepath.Join(workshop, chart), "--values", "testdata/values/least.yaml"}
	for _, v := range values {
		if strings.HasSuffix(v, ".yaml") {
			args = append(args, "--values", filepath.Join("testdata/values", v))
		} else {
			args = append(args, "--values", bed.File(t, "values.yaml", v))
		}
	}
	return args
}

func render(t *testing.T, chart string, values ...string) manifest {
	t.Helper()
	out, err := helm(append([]string{"template", "payouts"}, chartArgs(t, chart, values...)...)...)
	bed.Must(t, err)
	return parseManifest(t, out)
}

// manifest is the resources of a release.
type manifest []node

func parseManifest(t *testing.T, text []byte) (m manifest) {
	t.Helper()
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var resource any
		err := decoder.Decode(&resource)
		if errors.Is(err, io.EOF) {
			return m
		}
		bed.Must(t, err)
		if resource != nil {
			m = append(m, node{resource})
		}
	}
}

func (m manifest) kind(kind string) node {
	for _, resource := range m {
		if resource.text("kind") == kind {
			return resource
		}
	}
	return node{}
}

// kinds are sorted.
func (m manifest) kinds() (kinds []string) {
	for _, resource := range m {
		kinds = append(kinds, resource.text("kind"))
	}
	slices.Sort(kinds)
	return kinds
}

// pod is the workload's pod template.
func (m manifest) pod() node {
	if set := m.kind("StatefulSet"); set.exists() {
		return set.at("spec.template")
	}
	return m.kind("Deployment").at("spec.template")
}

func (m manifest) checkPod() node { return m.kind("CronJob").at("spec.jobTemplate.spec.template") }

// node is a part of a YAML document, which may be absent.
type node struct{ value any }

func parse(t *testing.T, text string) (n node) {
	t.Helper()
	bed.Must(t, yaml.Unmarshal([]byte(text), &n.value))
	return n
}

func (n node) exists() bool { return n.value != nil }

func (n node) fields() map[string]any {
	fields, _ := n.value.(map[string]any)
	return fields
}

// at follows keys that are joined by dots. In a list, a key is an item's name.
func (n node) at(path string) node {
	for key := range strings.SplitSeq(path, ".") {
		next := node{n.fields()[key]}
		for _, item := range n.items() {
			if item.text("name") == key {
				next = item
			}
		}
		n = next
	}
	return n
}

func (n node) items() (items []node) {
	values, _ := n.value.([]any)
	for _, value := range values {
		items = append(items, node{value})
	}
	return items
}

func (n node) text(path string) string {
	if found := n.at(path); found.exists() {
		return fmt.Sprint(found.value)
	}
	return ""
}

// each returns one field of every item.
func (n node) each(path string) (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, item.text(path))
	}
	return texts
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repository, path))
	bed.Must(t, err)
	return string(content)
}

// Package inject adds the sidecar to Kubernetes manifests, as the library chart's
// template does. The tests in test/charts hold the two to the same result.
package inject

import (
	"fmt"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

type object = manifest.Object

// Options say which sidecar goes where. Those further down win.
type Options struct {
	// Values are files of the library chart's values.
	Values []File
	// Settings is the sidecar's settings file, if there is one.
	Settings *File
	// Set holds single values as PATH=VALUE.
	Set []string
	// Secrets are mounted in addition to those of the values.
	Secrets []string
	Image   string

	// Workloads names those that get the sidecar. If it is empty, there must be only one.
	Workloads []string
}

// A Result is the new manifests, and what their user should know.
type Result struct {
	Manifests string
	Warnings  []string
}

// Run returns the manifests with the sidecar added, or brought up to date.
func Run(manifests string, options Options) (Result, error) {
	stream, err := manifest.Read(manifests)
	if err != nil {
		return Result{}, err
	}
	s, err := newSidecar(options, stream.FunctionConfig().Get("spec"))
	if err != nil {
		return Result{}, err
	}
	text, err := s.addToStream(stream, options.Workloads)
	return Result{Manifests: text, Warnings: s.warnings}, err
}

// A sidecar is checked values, ready to be added to workloads.
type sidecar struct {
	values
	settings
	// apiPorts are the ports that the sidecar listens on beside the health port, by setting.
	apiPorts map[string]string
	warnings []string
}

func newSidecar(options Options, functionValues *manifest.Node) (s *sidecar, err error) {
	s = &sidecar{}
	tree, err := mergeValues(options, functionValues)
	if err != nil {
		return nil, err
	}
	if s.values, err = tree.decode(options); err != nil {
		return nil, err
	}
	if s.settings, err = tree.settings(); err != nil {
		return nil, err
	}
	return s, s.checkSettings()
}

func (s *sidecar) addToStream(stream *manifest.Stream, names []string) (string, error) {
	resources := stream.Resources()
	chosen, err := chooseWorkloads(resources, names)
	if err != nil {
		return "", err
	}
	for _, w := range chosen {
		if err := s.addTo(w, resources); err != nil {
			return "", err
		}
	}
	s.warnOfRenamed(resources, "Secret", s.Secrets)
	s.warnOfRenamed(resources, "ConfigMap", s.ConfigMaps)
	return stream.Text()
}

func (s *sidecar) addTo(w workload, resources []*manifest.Resource) error {
	earlier, err := findEarlier(w)
	if err != nil {
		return err
	}
	if err := s.checkWorkload(w, earlier); err != nil {
		return err
	}
	if err := s.addToPod(w, earlier); err != nil {
		return err
	}
	return s.addCompanions(w, earlier != nil, resources)
}

func (s *sidecar) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

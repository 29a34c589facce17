package inject

import (
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// checkSettings refuses settings with which the pod would not start, or that would expose a secret.
func (s *sidecar) checkSettings() error {
	review, err := config.Elsewhere{Settings: s.given.YAML(), Name: s.source, Environ: s.environ()}.Review()
	if err != nil && strings.Contains(err.Error(), " is not set; ") {
		return fmt.Errorf("%w\nVariables are read in the pod, not here: list each under env in --values", err)
	}
	if err != nil {
		return err
	}
	s.warnings, s.apiPorts = append(s.warnings, review.Warnings...), map[string]string{}
	for _, listener := range review.Listeners {
		_, port, _ := net.SplitHostPort(listener.Text)
		s.apiPorts[port] = listener.Origin
	}
	problems := s.findSecrets()
	if setting := s.apiPorts[fmt.Sprint(s.HealthPort)]; setting != "" {
		problems = append(problems, fmt.Errorf("healthPort %d is also the port of %s; give each its own", s.HealthPort, setting))
	}
	for _, reference := range review.Paths {
		problems = append(problems, s.checkPath(reference))
	}
	return errors.Join(problems...)
}

// environ returns the container's variables. Those that only the cluster can fill in are nil.
func (s *sidecar) environ() map[string]*string {
	environ := map[string]*string{"HOSTNAME": nil}
	for _, variable := range s.env() {
		value := new(variable.Text("value"))
		if !variable.Get("valueFrom").IsNull() || strings.Contains(*value, "$(") {
			value = nil
		}
		environ[variable.Text("name")] = value
	}
	return environ
}

// checkPath leaves the path out of its messages, since people give a secret in place of its file.
func (s *sidecar) checkPath(reference config.Reference) error {
	file := path.Clean(reference.Text)
	isUnder := func(dir string) bool {
		return strings.HasPrefix(file+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
	}
	for _, mount := range s.mounts() {
		if isUnder(mount.Text("mountPath")) {
			return nil
		}
	}
	nameUnder := func(dir string) string { return strings.Split(strings.TrimPrefix(file, dir+"/"), "/")[0] }
	switch {
	case !path.IsAbs(file):
		return fmt.Errorf("%s: the pod has no files from this machine; put the file in a Secret, add --secret NAME, and name it as %s/NAME/KEY",
			reference.Origin, secretsDir)
	case isUnder(secretsDir):
		return fmt.Errorf("%s: the Secret with this file is not mounted; add --secret %s", reference.Origin, nameUnder(secretsDir))
	case isUnder(configMapsDir):
		return fmt.Errorf("%s: the ConfigMap with this file is not mounted; add %s to configMaps in --values", reference.Origin, nameUnder(configMapsDir))
	// The image has the first, and the cluster mounts its tokens in the second.
	case !slices.ContainsFunc([]string{"/etc/ssl/certs", "/var/run/secrets"}, isUnder):
		s.warn("%s: no volume of the sidecar has this path; unless its image or the cluster adds it, use --secret or volumeMounts", reference.Origin)
	}
	return nil
}

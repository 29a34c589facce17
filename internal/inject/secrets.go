package inject

import (
	"regexp"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// findSecrets returns a problem for each secret that is written out in the settings.
func (s settings) findSecrets() (problems []error) {
	refuse := func(n *manifest.Node, what string) {
		problems = append(problems, s.errorf(n, "%s would stand in the manifests, for everyone who can read a pod; "+
			"use a setting that names its file with --secret, or a ${VARIABLE} that env fills from a Secret", what))
	}
	for _, scope := range scopes(s.given) {
		for _, m := range scope.Members() {
			// An anchor's holder may be meant for kafka-secret-file, whose values are paths.
			holdsAnchors := strings.HasPrefix(m.Key, "x-")
			if !holdsAnchors && m.Key != "kafka-property" && m.Key != "X" {
				continue
			}
			eachProperty(m.Value, func(n *manifest.Node, name, value string) {
				if isSecretProperty(name) && isWrittenOut(value) && (!holdsAnchors || strings.Contains(name, ".") && value[0] != '/') {
					refuse(n, name)
				}
			})
		}
	}
	login := regexp.MustCompile(`(?i)https?://[^/@:\s]*:([^/\s]+)@`)
	eachScalar(s.given, "", func(n *manifest.Node, key string) {
		if found := login.FindStringSubmatch(n.Value); found != nil && isWrittenOut(found[1]) {
			refuse(n, "the password in the URL of "+key)
		}
	})
	return problems
}

// isSecretProperty passes certificates, which are public.
func isSecretProperty(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "_", ".")
	return kafkaconf.IsSecret(name) && name != "ssl.ca.pem" && name != "ssl.certificate.pem"
}

// isWrittenOut is false of a text that is empty, or needs a variable that has no default.
func isWrittenOut(text string) bool {
	expanded, err := textfile.Expand(text, func(string) (string, bool) { return "", false })
	return err == nil && strings.TrimSpace(expanded) != ""
}

// eachProperty visits the properties in both their forms, "NAME: VALUE" and "NAME=VALUE".
func eachProperty(properties *manifest.Node, visit func(n *manifest.Node, name, value string)) {
	name := regexp.MustCompile(`^[\w.]+$`)
	eachScalar(properties, "", func(n *manifest.Node, key string) {
		if isSecretProperty(key) {
			visit(n, key, n.Text())
			return
		}
		for line := range strings.Lines(n.Value) {
			if key, value, _ := strings.Cut(line, "="); name.MatchString(strings.TrimSpace(key)) {
				visit(n, strings.TrimSpace(key), value)
			}
		}
	})
}

// eachScalar visits every scalar with the nearest key above it.
func eachScalar(n *manifest.Node, key string, visit func(n *manifest.Node, key string)) {
	for _, m := range n.Members() {
		eachScalar(m.Value, m.Key, visit)
	}
	for _, item := range n.Items() {
		eachScalar(item, key, visit)
	}
	if !n.IsMapping() && !n.IsList() {
		visit(n, key)
	}
}

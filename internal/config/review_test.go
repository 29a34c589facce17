package config

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestReviewChecksWhatCanBeKnownHere(t *testing.T) {
	t.Setenv("ONLY_HERE", "set")
	const least = "brokers: k\ngroup: g\ntopic: t\n"
	const login = "kafka-property:\n  security.protocol: SASL_SSL\n  sasl.mechanism: PLAIN\n  sasl.username: u\n"
	environ := map[string]*string{"LATER": nil, "KEY": new("key")}
	for _, c := range []struct{ settings, problem, paths string }{
		{settings: least + "ordering: ${KEY}\nretry-delays: 1m"},
		{settings: least + "retry-delays: 1m", problem: "s.yaml:4: retry-delays"},
		{settings: least + "ordering: ${LATER}\nretry-delays: 1m"},
		{settings: least + "ordering: ${LATER}\nmax-batch: many", problem: "s.yaml:5: max-batch"},
		{settings: least + "webhook: ${ONLY_HERE}", problem: "ONLY_HERE is not set"},
		{settings: "brokers: ${LATER}\ngroup: ${LATER}", problem: "--topic is required"},
		{settings: least + login + "  sasl.password: ${LATER}\n  fetch.mni.bytes: 1", problem: "s.yaml:9: kafka-property"},
		{settings: least + "kafka-property:\n  fetch.min.bytes: ${LATER}"},
		{settings: "topic: t\nkafka-config: /absent/client.properties", paths: "/absent/client.properties"},
		{
			settings: least + login + "  ssl.ca.location: /absent/ca\nsasl-password-file: absent\ngrpc-listen: unix:/run/s\napi-token-file: /absent/${LATER}",
			paths:    "/absent/ca absent /run/s",
		},
	} {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(c.settings), &document); err != nil {
			t.Fatal(err)
		}
		review, err := Elsewhere{Settings: document.Content[0], Name: "s.yaml", Environ: environ}.Review()
		if (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s\ngave %v, want %q", c.settings, err, c.problem)
		}
		var paths []string
		for _, path := range review.Paths {
			paths = append(paths, path.Text)
		}
		if got := strings.Join(paths, " "); got != c.paths || len(review.Warnings) > 0 {
			t.Errorf("%s\nnames %q and warns of %q, want %q", c.settings, got, review.Warnings, c.paths)
		}
	}
}

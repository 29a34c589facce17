//go:build charts

package charts

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func testKustomizeFunctionOnCluster(t *testing.T, server *apiServer) {
	bin := t.TempDir()
	bed.Must(t, os.Symlink(bed.Binary(t), filepath.Join(bin, "sidecar")))
	var stderr bytes.Buffer
	cmd := exec.Command("kustomize", "build", "--enable-alpha-plugins", "--enable-exec", "testdata/kustomize")
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "PATH=" + bin}, &stderr
	out, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("kustomize build: %v\n%s", err, &stderr)
	}
	m := parseManifest(t, out)
	want(t, m.kinds(), strings.Fields("Deployment PodDisruptionBudget Secret"))
	want(t, m.kind("PodDisruptionBudget").text("metadata.name"), "prod-payouts")

	// Kustomize renames the Secret, and its path in the settings still holds.
	secret, pod := m.kind("Secret").text("metadata.name"), m.pod().at("spec")
	want(t, strings.HasPrefix(secret, "prod-kafka-login-"), true)
	want(t, pod.text("volumes.sidecar-secret-0.secret.secretName"), secret)
	want(t, pod.text("initContainers.kafka-sidecar.volumeMounts.sidecar-secret-0.mountPath"), "/etc/sidecar/secrets/kafka-login")
	bed.Must(t, server.createPod(t, server.restrictedNamespace(t), m.pod()))
}

package operate

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestInjectWritesAllOrNothing(t *testing.T) {
	bed.Parallel(t)
	const app = "# Café\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {template: {spec: {containers: [{name: app}, {name: logs}]}}}\n"
	settings := bed.File(t, "sidecar.yaml", "brokers: kafka\ntopic: refunds\ngroup: ${GROUP:-payouts}\n")
	inject := func(manifests string) bed.Result {
		return bed.Command{
			Args: []string{"inject", "--config", settings, "--image", "sidecar:v2"}, Stdin: manifests,
			// The pod does not have this machine's variables.
			Env: []string{"GROUP=mine", "SIDECAR_MAX_BATCH=many"},
		}.Exec(t)
	}

	// PowerShell redirects output as UTF-16.
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(app)
	bed.Must(t, err)
	result := inject(saved)
	bed.WantOutput(t, result.Stdout, "# Café apiVersion", "group: ${GROUP:-payouts}", "image: sidecar:v2")
	if result.Code != 0 || !strings.Contains(result.Stderr, `warning: deployment/a: "app" is taken for the app`) {
		t.Errorf("got %+v", result)
	}

	result = inject(app + "---\na: b: c\n")
	bed.WantFailure(t, result, 2, "document 2, line 7")
	if result.Stdout != "" {
		t.Errorf("after an error it wrote:\n%s", result.Stdout)
	}
}

// Package clients holds every client to the behaviour that docs/clients.md describes.
// It drives each client's conformance app against the built sidecar, and installs each
// client as a user would. The clients need toolchains of their own, so only
// make test-clients runs these tests.
//
// TEST_CLIENTS lists the clients to test, with spaces between them.
package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const root = "../.."

// commands start the conformance apps from the repository's root.
var commands = map[string][]string{
	"go":         {".cache/client-go/conformance"},
	"python":     {".cache/client-python/venv/bin/python", "clients/python/conformance/app.py"},
	"asyncio":    {".cache/client-python/venv/bin/python", "clients/python/conformance/app.py", "--asyncio"},
	"typescript": {"node", "clients/typescript/build/conformance/app.js"},
}

var chosen = strings.Fields(os.Getenv("TEST_CLIENTS"))

func TestMain(m *testing.M) {
	if len(chosen) == 0 {
		fmt.Println("skipped: run make test-clients")
		return
	}
	for _, name := range chosen {
		if commands[name] == nil {
			fmt.Fprintf(os.Stderr, "there is no client %q: use go, python, asyncio or typescript\n", name)
			os.Exit(2)
		}
	}
	os.Exit(bed.Main(m))
}

// client is a key of commands.
type client string

// eachClient runs the test with each chosen client, in parallel.
func eachClient(t *testing.T, test func(*testing.T, client)) {
	bed.Parallel(t)
	for _, name := range chosen {
		t.Run(name, func(t *testing.T) {
			bed.Parallel(t)
			test(t, client(name))
		})
	}
}

// needClient skips a test that is about a client that was not chosen.
func needClient(t *testing.T, name string) {
	t.Helper()
	if !slices.Contains(chosen, name) {
		t.Skip("TEST_CLIENTS leaves out", name)
	}
}

// inCheckout returns the absolute path of a file of the repository.
func inCheckout(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join(root, path))
	bed.Must(t, err)
	return absolute
}

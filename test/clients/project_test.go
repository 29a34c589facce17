package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// project is a directory in which a user runs commands.
type project struct {
	t   *testing.T
	dir string
	env []string
}

func inDir(t *testing.T, dir string) *project { return &project{t: t, dir: dir} }

// newRepository returns a git repository with the checkout's files as they are now, committed or not.
func newRepository(t *testing.T) *project {
	t.Helper()
	p := inDir(t, t.TempDir())
	p.env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}
	p.run("git", "init")
	p.run("git", "--work-tree", inCheckout(t, "."), "add", "go.mod", "clients")
	p.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message", "Add the clients")
	return p
}

// run expects the command to succeed, and returns what it prints.
func (p *project) run(command ...string) string {
	p.t.Helper()
	// This is no bed.Command, since a build with an empty cache can outlast bed.Timeout.
	var stderr strings.Builder
	cmd := exec.CommandContext(p.t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, append(os.Environ(), p.env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("%q: %v\n%s%s", command, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func (p *project) write(name, content string) {
	p.t.Helper()
	bed.Must(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600))
}

// wantOrdersHandledBy runs the app under sidecar dev. It must acknowledge each order, and print its item.
func (p *project) wantOrdersHandledBy(app ...string) {
	p.t.Helper()
	dev := []string{"dev", "--topic", "orders", "--seed", "orders=" + inCheckout(p.t, "examples/orders.jsonl"), "--exit-when-done", "--"}
	result := bed.Command{Args: slices.Concat(dev, app), Dir: p.dir, Env: p.env}.Exec(p.t)
	bed.WantExit(p.t, result, 0, "teapot", "notebook", "umbrella", "3 acknowledged")
}

// builtPackage returns the one file that fits the pattern.
func builtPackage(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(inCheckout(t, pattern))
	bed.Must(t, err)
	if len(paths) != 1 {
		t.Fatalf("want one file %s, which make test-clients builds; got %q", pattern, paths)
	}
	return paths[0]
}

// firstExample returns a document's first code block in the language.
func firstExample(t *testing.T, document, language string) string {
	t.Helper()
	text, err := os.ReadFile(inCheckout(t, document))
	bed.Must(t, err)
	_, rest, _ := strings.Cut(string(text), "```"+language+"\n")
	code, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatalf("%s has no example in %s", document, language)
	}
	return code
}

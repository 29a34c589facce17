package clients

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const (
	repositoryPath = "github.com/kafkasidecar/kafka-sidecar"
	goModule       = repositoryPath + "/clients/go"
)

func TestGoClientInstalls(t *testing.T) {
	needClient(t, "go")
	bed.Parallel(t)
	t.Run("from a git URL", func(t *testing.T) {
		bed.Parallel(t)
		newGoProject(t, fromGit(newRepository(t))...).installGo(goModule)
	})
	t.Run("from a module zip", func(t *testing.T) {
		bed.Parallel(t)
		repository := newRepository(t)
		repository.run("git", "tag", "clients/go/v0.99.0")
		// The go command makes the zip as a proxy would, and its cache has a proxy's layout.
		packer := newGoProject(t, fromGit(repository)...)
		packer.run("go", "mod", "download", goModule+"@v0.99.0")
		p := newGoProject(t)
		p.env = append(p.env, "GOPROXY="+packer.goCacheAsProxy()+","+inDir(t, root).goCacheAsProxy())
		p.installGo(goModule + "@v0.99.0")
	})
}

// newGoProject has an empty module cache. It gets gRPC from this machine's cache, so it needs no network.
func newGoProject(t *testing.T, env ...string) *project {
	t.Helper()
	p := inDir(t, t.TempDir())
	p.env = append([]string{
		"CGO_ENABLED=0", "GOWORK=off", "GOSUMDB=off", "GONOPROXY=none", "GOMODCACHE=" + t.TempDir(),
		"GOPROXY=" + p.goCacheAsProxy(), "GOFLAGS=" + os.Getenv("GOFLAGS") + " -modcacherw",
	}, env...)
	p.run("go", "mod", "init", "shop")
	return p
}

func (p *project) goCacheAsProxy() string {
	p.t.Helper()
	return "file://" + filepath.Join(p.run("go", "env", "GOMODCACHE"), "cache/download")
}

// fromGit returns the variables with which the go command clones the repository in place of the public one.
func fromGit(repository *project) []string {
	return []string{
		"GONOPROXY=" + repositoryPath, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + repositoryPath,
	}
}

func (p *project) installGo(query string) {
	p.write("main.go", firstExample(p.t, "clients/go/README.md", "go"))
	p.run("go", "get", query)
	p.run("go", "build", "-o", "app")
	p.wantOrdersHandledBy("./app")

	if graph := p.run("go", "mod", "graph"); strings.Contains(graph, repositoryPath+"@") {
		p.t.Errorf("the client requires the sidecar's module:\n%s", graph)
	}
	app, err := buildinfo.ReadFile(filepath.Join(p.dir, "app"))
	bed.Must(p.t, err)
	var modules []string
	for _, module := range app.Deps {
		modules = append(modules, module.Path)
	}
	bed.WantSame(p.t, "the app's modules", modules, goModule,
		"golang.org/x/net", "golang.org/x/sys", "golang.org/x/text",
		"google.golang.org/genproto/googleapis/rpc", "google.golang.org/grpc", "google.golang.org/protobuf")
}

func TestPythonClientInstalls(t *testing.T) {
	needClient(t, "python")
	bed.Parallel(t)
	for name, source := range map[string]func(*testing.T) string{
		"from a wheel": func(t *testing.T) string { return builtPackage(t, ".cache/client-python/dist/*.whl") },
		"from a git URL": func(t *testing.T) string {
			return "git+file://" + newRepository(t).dir + "#subdirectory=clients/python"
		},
	} {
		t.Run(name, func(t *testing.T) {
			bed.Parallel(t)
			p := inDir(t, t.TempDir())
			p.env = []string{"PYTHONPATH="}
			// Giving each environment a pip of its own would take longer than all the rest.
			tools := inCheckout(t, ".cache/client-python/venv/bin")
			p.run(tools+"/python", "-m", "venv", "--without-pip", "venv")
			p.run(tools+"/pip", "--python", "venv/bin/python", "install", "--no-compile",
				"--constraint", inCheckout(t, "clients/python/requirements-dev.txt"), source(t))
			p.write("app.py", firstExample(t, "clients/python/README.md", "python"))
			p.wantOrdersHandledBy("venv/bin/python", "app.py")
		})
	}
}

func TestTypeScriptClientInstalls(t *testing.T) {
	needClient(t, "typescript")
	bed.Parallel(t)
	p := inDir(t, t.TempDir())
	p.write("package.json", `{"private": true, "type": "module"}`)
	p.run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", builtPackage(t, ".cache/client-typescript/*.tgz"))
	p.write("app.ts", firstExample(t, "clients/typescript/README.md", "ts"))
	// Under --strict this fails if the package lacks its types.
	tools := inCheckout(t, "clients/typescript/node_modules")
	p.run(tools+"/.bin/tsc", "--strict", "--module", "nodenext", "--skipLibCheck", "--typeRoots", tools+"/@types", "--types", "node", "app.ts")
	p.wantOrdersHandledBy("node", "app.js")
}

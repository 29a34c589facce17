//go:build charts

package charts

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const namespace = "shop"

// A pod plays the kubelet's part for a rendered pod template. Its containers are
// processes, its volumes are directories and its address is loopback.
type pod struct {
	t        *testing.T
	name     string
	template node
	// root stands for the containers' "/".
	root string
	// files holds the content of Secrets and ConfigMaps, by "NAME/KEY".
	files map[string]string

	sidecar *bed.Sidecar
}

func newPod(t *testing.T, name string, template node) *pod {
	return &pod{t: t, name: name, template: template, root: t.TempDir()}
}

// ownPorts returns values that stand in for a pod's own network.
func ownPorts(t *testing.T) string {
	_, health, _ := net.SplitHostPort(bed.FreeAddr(t))
	return fmt.Sprintf("sidecar: {healthPort: %s, settings: {grpc-listen: %q, http-listen: %q}}", health, bed.FreeAddr(t), bed.FreeAddr(t))
}

func (p *pod) native() bool {
	return p.template.text("spec.initContainers.kafka-sidecar.restartPolicy") == "Always"
}

func (p *pod) sidecarContainer() node {
	if p.native() {
		return p.template.at("spec.initContainers.kafka-sidecar")
	}
	return p.template.at("spec.containers.kafka-sidecar")
}

// startSidecar returns once the start-up probe passes.
func (p *pod) startSidecar() {
	p.t.Helper()
	container := p.sidecarContainer()
	p.mount(container)
	process := p.command(container, container.at("args").items()).Start(p.t)
	bed.Until(p.t, func() error {
		if process.Exited() {
			p.t.Fatal("the sidecar ended before its start-up probe passed")
		}
		_, err := p.get(container, container.at("startupProbe.httpGet"))
		return err
	})
	p.sidecar = process.Listening()
}

// runToEnd runs a container of a job.
func (p *pod) runToEnd(container node) bed.Result {
	p.t.Helper()
	p.mount(container)
	return p.command(container, container.at("args").items()).Exec(p.t)
}

// A deletion is a pod on its way out.
type deletion struct {
	pod      *pod
	deadline time.Time
	hook     *bed.Process
	// appEnded is closed when the app's hook has returned and the app has ended.
	appEnded chan struct{}
	appHook  error
}

// delete starts both preStop hooks at once. The app gets its SIGTERM when its own returns.
func (p *pod) delete(terminateApp func()) *deletion {
	p.t.Helper()
	grace, err := strconv.Atoi(p.template.text("spec.terminationGracePeriodSeconds"))
	bed.Must(p.t, err)
	d := &deletion{pod: p, deadline: time.Now().Add(time.Duration(grace) * time.Second), appEnded: make(chan struct{})}
	go func() {
		defer close(d.appEnded)
		app := p.template.at("spec.containers.app")
		if hook := app.at("lifecycle.preStop.httpGet"); hook.exists() {
			_, d.appHook = p.get(app, hook)
		}
		terminateApp()
	}()
	container := p.sidecarContainer()
	command := container.at("lifecycle.preStop.exec.command").items()
	if entrypoint := fmt.Sprintf("ENTRYPOINT [%q]", command[0].value); !strings.Contains(readFile(p.t, "Dockerfile"), entrypoint) {
		p.t.Fatalf("the hook runs %v, which is not the image's binary", command[0].value)
	}
	d.hook = p.command(container, command[1:]).Start(p.t)
	return d
}

func (d *deletion) appHasEnded() bool {
	select {
	case <-d.appEnded:
		return true
	default:
		return false
	}
}

// finish signals a plain container as soon as its hook returns, and a native
// sidecar only after the app has ended too.
func (d *deletion) finish() {
	t := d.pod.t
	t.Helper()
	d.hook.WaitExit(0)
	if d.pod.native() {
		bed.Eventually(t, "the app's end", d.appHasEnded)
	}
	d.pod.sidecar.Stop()
	bed.Eventually(t, "the app's end", d.appHasEnded)
	if d.appHook != nil {
		t.Errorf("the app's preStop hook failed: %v", d.appHook)
	}
	if time.Now().After(d.deadline) {
		t.Error("the grace period ran out")
	}
}

// get performs an httpGet action. A port's name means something only in its own container.
func (p *pod) get(container, action node) (body string, err error) {
	port := cmp.Or(container.text("ports."+action.text("port")+".containerPort"), action.text("port"))
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://127.0.0.1:"+port+action.text("path"), nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %s", request.URL.Path, response.Status, text)
	}
	return string(text), err
}

func (p *pod) command(container node, args []node) bed.Command {
	p.t.Helper()
	// The bed's own choice of listeners would beat the settings file.
	command := bed.Command{Env: []string{"SIDECAR_GRPC_LISTEN=", "SIDECAR_HTTP_LISTEN="}}
	var references []string
	for _, variable := range container.at("env").items() {
		name, value := variable.text("name"), p.inRoot(variable.text("value"))
		if path := variable.text("valueFrom.fieldRef.fieldPath"); path != "" {
			value = p.field(path)
		}
		if name == "SIDECAR_HEALTH_LISTEN" {
			if !strings.HasPrefix(value, ":") {
				p.t.Fatalf("the kubelet cannot reach a health listener on %s", value)
			}
			value = "127.0.0.1" + value
		}
		command.Env, references = append(command.Env, name+"="+value), append(references, "$("+name+")", value)
	}
	for _, arg := range args {
		command.Args = append(command.Args, strings.NewReplacer(references...).Replace(fmt.Sprint(arg.value)))
	}
	return command
}

var subscripted = regexp.MustCompile(`^(metadata\.\w+)\['(.+)'\]$`)

// field is the downward API.
func (p *pod) field(path string) string {
	if match := subscripted.FindStringSubmatch(path); match != nil {
		value, _ := p.template.at(match[1]).fields()[match[2]].(string)
		return value
	}
	return map[string]string{"metadata.name": p.name, "metadata.namespace": namespace}[path]
}

func (p *pod) inRoot(text string) string {
	return strings.ReplaceAll(text, "/etc/sidecar/", p.root+"/etc/sidecar/")
}

func (p *pod) mount(container node) {
	p.t.Helper()
	for _, mount := range container.at("volumeMounts").items() {
		dir, volume := filepath.Join(p.root, mount.text("mountPath")), p.template.at("spec.volumes."+mount.text("name"))
		bed.Must(p.t, os.MkdirAll(dir, 0o700))
		write := func(name, content string) {
			bed.Must(p.t, os.WriteFile(filepath.Join(dir, name), []byte(p.inRoot(content)), 0o600))
		}
		for _, item := range volume.at("downwardAPI.items").items() {
			write(item.text("path"), p.field(item.text("fieldRef.fieldPath")))
		}
		for path, content := range p.files {
			if source, key, _ := strings.Cut(path, "/"); source == volume.text("secret.secretName")+volume.text("configMap.name") {
				write(key, content)
			}
		}
	}
}

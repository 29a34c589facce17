// Package examples runs the sample apps against the built sidecar. They need
// toolchains of their own, so only make test-examples runs these tests.
package examples

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const root = "../../examples"

func TestMain(m *testing.M) {
	if os.Getenv("TEST_EXAMPLES") == "" {
		fmt.Println("skipped: run make test-examples")
		return
	}
	os.Exit(bed.Main(m))
}

type transport int

const (
	grpcStream transport = iota
	httpStream
	webhook
)

type sample struct {
	dir       string
	transport transport
	command   []string
	// stopCode is the exit code after SIGTERM, and -1 for a runtime that raises
	// the signal again once it has finished.
	stopCode int
}

var pythonWebhook = sample{"webhook-python", webhook, []string{".venv/bin/python", "app.py"}, -1}

func buildGo(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "app")
	build := bed.Command{Binary: "go", Args: []string{"build", "-trimpath", "-buildvcs=false", "-o", binary}, Dir: root + "/go"}
	bed.WantExit(t, build.Exec(t), 0)
	return binary
}

// app is a running sample.
type app struct {
	*bed.Process
	sample sample
	port   string
	// flags bring a sidecar and the app together.
	flags []string
}

// start runs the sample with a port of its own, and the further variables.
func (s sample) start(t *testing.T, env ...string) *app {
	t.Helper()
	address := bed.FreeAddr(t)
	a := &app{sample: s}
	_, a.port, _ = net.SplitHostPort(address)
	command := bed.Command{
		Binary: s.command[0], Args: s.command[1:], Dir: filepath.Join(root, s.dir),
		Env: append([]string{newDatabase(t)}, env...),
	}
	switch s.transport {
	case grpcStream:
		a.flags = []string{"--grpc-listen", address}
		command.Env = append(command.Env, "KAFKA_SIDECAR_ADDRESS="+address)
	case httpStream:
		a.flags = []string{"--http-listen", address}
		command.Env = append(command.Env, "KAFKA_SIDECAR_HTTP_ADDRESS="+address)
	case webhook:
		a.flags = []string{"--webhook", "http://" + address + "/events"}
		command.Env = append(command.Env, "PORT="+a.port)
	}
	a.Process = command.Start(t)
	return a
}

// newDatabase returns the variable that gives the FastAPI app an empty database.
func newDatabase(t *testing.T) string {
	return "ORDERS_DATABASE=" + filepath.Join(t.TempDir(), "orders.db")
}

func (a *app) runSidecar(feed bed.Feed, args ...string) *bed.Sidecar {
	return feed.Run(slices.Concat(a.flags, args)...)
}

var handling = regexp.MustCompile(`handling (\S+)`)

// ids returns the ids of the records that the app has handled, in its order.
func (a *app) ids() (ids []string) {
	for _, match := range handling.FindAllStringSubmatch(a.Output(), -1) {
		ids = append(ids, match[1])
	}
	return ids
}

func (a *app) handled() int { return len(a.ids()) }

func (a *app) stop() {
	a.Signal(syscall.SIGTERM)
	a.WaitExit(a.sample.stopCode)
}

// orders returns n orders for a partition, each with a key of its own.
func orders(partition int32, n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{
			Partition: partition,
			Key:       fmt.Appendf(nil, "order-%d", i),
			Value:     fmt.Appendf(nil, `{"order": %d, "item": "teapot", "quantity": 1}`, i),
		}
	}
	return records
}

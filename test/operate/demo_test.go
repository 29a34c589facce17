package operate

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func beginEmbeddedTest(t *testing.T) {
	t.Helper()
	if bed.OnKafka() {
		t.Skip("the command brings its own broker")
	}
	bed.Parallel(t)
}

func startDemo(t *testing.T, args ...string) *bed.Process {
	t.Helper()
	return bed.Command{Args: append([]string{"demo"}, args...)}.Start(t)
}

// printedAfter returns what follows a label in the introduction of "sidecar demo" or "sidecar dev".
func printedAfter(demo *bed.Process, label string) string {
	return strings.TrimSpace(strings.TrimPrefix(demo.WaitOutput("  "+label+"  "), "  "+label))
}

// demoShell runs a line as a user would paste it.
func demoShell(t *testing.T, line string) *exec.Cmd {
	return exec.CommandContext(bed.Context(t), "sh", "-c", "exec "+line)
}

func TestDemoShowsARetryAndTheCommitFollowingTheAcks(t *testing.T) {
	beginEmbeddedTest(t)
	demo := startDemo(t)
	demo.WaitOutput("orders/0 offset 1 ", "order 1004", "acknowledged on attempt 2")
	demo.WaitOutput("orders/0 offset 2 ", "order 1007", "acknowledged")

	status, err := demoShell(t, printedAfter(demo, "Status")).Output()
	if err != nil || !strings.Contains(string(status), "STATE_CONSUMING") {
		t.Errorf("the curl line gave %s, %v", status, err)
	}
	page, err := http.Get(printedAfter(demo, "Live page"))
	bed.Must(t, err)
	defer page.Body.Close()
	if page.StatusCode != http.StatusOK || !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") {
		t.Errorf("the live page is %s, %s", page.Status, page.Header.Get("Content-Type"))
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Fields(printedAfter(demo, "Kafka broker"))[0]))
	bed.Must(t, err)
	defer client.Close()
	bed.Eventually(t, "the commit on the printed broker", func() bool {
		commits, err := kadm.NewClient(client).FetchOffsets(bed.Context(t), "demo")
		return err == nil && commits["orders"][0].At >= 3
	})

	registry, err := sr.NewClient(sr.URLs(strings.Fields(printedAfter(demo, "Registry"))[0]), sr.HTTPClient(http.DefaultClient))
	bed.Must(t, err)
	registered, err := registry.CreateSchema(bed.Context(t), "orders-value", sr.Schema{Schema: `"long"`})
	bed.Must(t, err)
	byID, idErr := registry.SchemaByID(bed.Context(t), registered.ID)
	byGUID, guidErr := registry.SchemaByGUID(bed.Context(t), registered.GUID)
	byVersion, versionErr := registry.SchemaByVersion(bed.Context(t), "orders-value", 1)
	bed.Must(t, errors.Join(idErr, guidErr, versionErr))
	bed.WantSame(t, "the schema by id, GUID and version", []string{byID.Schema, byGUID.Schema.Schema, byVersion.Schema.Schema}, `"long"`, `"long"`, `"long"`)

	demo.Signal(syscall.SIGINT)
	demo.WaitExit(0)
	out := demo.Stdout()
	beforeRetry, afterRetry, _ := strings.Cut(out, "on attempt 2")
	passed := regexp.MustCompile(`committed: orders/0 at ([2-9]|\d\d)`)
	if !strings.Contains(beforeRetry, "FAILED") || passed.MatchString(beforeRetry) || !passed.MatchString(afterRetry) {
		t.Error("the commit must pass the failed order after its retry, and only then")
	}
	if want := fmt.Sprintf("committed: %d.\n", strings.Count(out, "  acknowledged")); !strings.HasSuffix(out, want) {
		t.Errorf("the output does not end in %q", want)
	}
	if demo.Stderr() != "" {
		t.Error("a healthy demo must log nothing")
	}
}

func TestDemoRunsOutsideTheCheckoutWithItsPortsTaken(t *testing.T) {
	beginEmbeddedTest(t)
	var taken []string
	for _, address := range []string{"127.0.0.1:7070", "127.0.0.1:7071", "127.0.0.1:7072"} {
		// A port that cannot be bound is somebody else's, which serves as well.
		if listener, err := net.Listen("tcp", address); err == nil {
			defer listener.Close()
			taken = append(taken, address)
		}
	}
	dir := t.TempDir()
	binary, err := os.ReadFile(bed.Binary(t))
	bed.Must(t, err)
	// A fork during the write would keep the file open, and so unfit to be run.
	syscall.ForkLock.RLock()
	err = os.WriteFile(filepath.Join(dir, "sidecar"), binary, 0o700)
	syscall.ForkLock.RUnlock()
	bed.Must(t, err)

	cmd := exec.CommandContext(bed.Context(t), "./sidecar", "demo", "--duration", "2s")
	cmd.Dir, cmd.Env = dir, []string{"SIDECAR_TOPIC=not-for-the-demo"}
	out, err := cmd.CombinedOutput()
	if err != nil || !bed.ContainsAll(string(out), "Live page", "Stopped. Orders written") {
		t.Fatalf("%v:\n%s", err, out)
	}
	for _, address := range taken {
		if strings.Contains(string(out), address) {
			t.Errorf("the demo names %s, which is taken:\n%s", address, out)
		}
	}
}

func TestDemoFeedsAWebhook(t *testing.T) {
	beginEmbeddedTest(t)
	app := bed.Webhook(t, bed.Always(http.StatusNoContent))
	demo := startDemo(t, "--webhook", app.URL)
	demo.WaitOutput("committed: orders/0 at")
	if got := string(app.WaitDeliveries(1)[0].Value); !strings.HasPrefix(got, `{"order":100`) {
		t.Errorf("the app got %q", got)
	}
	demo.Stop()
}

func TestDemoFailsAnAppThatAcknowledgesNothingOnTheChosenPorts(t *testing.T) {
	beginEmbeddedTest(t)
	app := bed.Webhook(t, bed.Always(http.StatusInternalServerError))
	grpc, page, health, broker := bed.FreeAddr(t), bed.FreeAddr(t), bed.FreeAddr(t), bed.FreeAddr(t)
	demo := startDemo(t, "--webhook", app.URL, "--grpc-listen", grpc, "--http-listen", page, "--health-listen", health, "--kafka-listen", broker)
	bed.Eventually(t, "a retry", func() bool {
		return slices.ContainsFunc(app.Requests(), func(r *bed.Request) bool { return r.Attempt > 1 })
	})
	for _, address := range []string{grpc, page, health, broker} {
		connection, err := net.Dial("tcp", address)
		bed.Must(t, err)
		connection.Close()
	}
	demo.Signal(syscall.SIGINT)
	bed.WantExit(t, bed.Result{Code: demo.Wait(), Stdout: demo.Output()}, 1, grpc, page, broker, "your app acknowledged no order: HTTP 500")
}

func TestDemoCurlLinesReceiveAndAcknowledge(t *testing.T) {
	beginEmbeddedTest(t)
	demo := startDemo(t, "--no-app")
	receive := demoShell(t, printedAfter(demo, "Receive"))
	stream, err := receive.StdoutPipe()
	bed.Must(t, err)
	bed.Must(t, receive.Start())
	defer func() { _, _ = receive.Process.Kill(), receive.Wait() }()

	var ackID []string
	for lines := bufio.NewScanner(stream); ackID == nil; {
		if !lines.Scan() {
			t.Fatal("the stream ended without a record")
		}
		ackID = regexp.MustCompile(`"ackId":\s*"([^"]+)"`).FindStringSubmatch(lines.Text())
	}
	if strings.Contains(demo.Stdout(), "committed: ") {
		t.Error("a commit moved before any ack")
	}
	bed.Must(t, demoShell(t, strings.Replace(printedAfter(demo, "Acknowledge"), "ACK_ID", ackID[1], 1)).Run())
	demo.WaitOutput("committed: ", " at 1")
	demo.Stop()
}

func TestDemoRefusesBadUsage(t *testing.T) {
	beginEmbeddedTest(t)
	for want, args := range map[string][]string{
		"negative":        {"--duration", "-1s"},
		"choose one":      {"--no-app", "--webhook", "http://" + bed.FreeAddr(t)},
		"not an HTTP URL": {"--webhook", "nonsense"},
	} {
		if got := bed.Exec(t, append([]string{"demo"}, args...)...); got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v: %+v, want exit code 2 and %q", args, got, want)
		}
	}
}

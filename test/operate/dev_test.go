package operate

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

const (
	devOrders = `{"n": 1}` + "\n" + `{"n": 2}` + "\n" + `{"n": 3}` + "\n"
	devSchema = `{"type": "record", "name": "Order", "fields": [{"name": "n", "type": "long"}]}`
)

func startDev(t *testing.T, args ...string) *bed.Process {
	t.Helper()
	return bed.Command{Args: append([]string{"dev"}, args...)}.Start(t)
}

func seedOrders(t *testing.T) string {
	return "--seed=orders=" + bed.File(t, "orders.jsonl", devOrders)
}

func TestDevTestsAnAppWithTheSettingsOfProduction(t *testing.T) {
	beginEmbeddedTest(t)
	app := bed.Webhook(t, func(w http.ResponseWriter, r *bed.Request) { _, _ = w.Write(r.Body) })
	absent := bed.FreeAddr(t)
	settings := bed.File(t, "sidecar.yaml", fmt.Sprintf(`
brokers: %s
group: shipping
topic: orders
start: latest
kafka-property: {security.protocol: SASL_SSL, sasl.mechanism: PLAIN, sasl.username: "${POD_USER}", ssl.ca.location: /absent/ca.pem}
sasl-password-file: /absent/password
schema-registry: https://%[1]s
decode: value
filter: value.n != 2
webhook: https://%[1]s/orders
reply-topic: invoices
encode: value
exactly-once: true
dead-letter-topic: shipping.dead
`, absent))
	schema, reportFile := bed.File(t, "order.avsc", devSchema), filepath.Join(t.TempDir(), "report.json")
	result := bed.Exec(t, "dev", "--config", settings, seedOrders(t), "--schema", "orders-value="+schema, "--schema", "invoices-value="+schema,
		"--app-address", strings.TrimPrefix(app.URL, "http://"), "--exit-when-done", "--report", reportFile)
	bed.WantExit(t, result, 0, "3 records: 2 acknowledged, 1 filtered, 0 dead-lettered", "Published: 2 records", `value {"n":3}`)

	var report struct {
		OK              bool
		Acked, Filtered int
		Published       []struct{ Value struct{ N int } }
	}
	text, err := os.ReadFile(reportFile)
	bed.Must(t, errors.Join(err, json.Unmarshal(text, &report)))
	bed.WantEqual(t, "the report", fmt.Sprint(report.OK, report.Acked, report.Filtered, len(report.Published)), "true 2 1 2")
}

func TestDevFailsABrokenApp(t *testing.T) {
	beginEmbeddedTest(t)
	failSecond := "--webhook=" + bed.Webhook(t, bed.Answer(func(r *bed.Request) int {
		if r.Offset == 1 {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})).URL
	for name, c := range map[string]struct{ args, want []string }{
		"a record that blocks": {
			[]string{failSecond},
			[]string{"1 acknowledged", "2 left", "orders/0 offset 1, failing", "HTTP 500", "sidecar: 2 of 3 records did not get through"},
		},
		"a dead letter": {
			[]string{failSecond, "--dead-letter-topic=dead"},
			[]string{"2 acknowledged", "1 dead-lettered", "orders/0 offset 1, dead-lettered after 2 attempt(s)"},
		},
		"a parked record": {
			[]string{failSecond, "--ordering=none", "--retry-delays=1h"},
			[]string{"2 acknowledged", "1 parked", "sidecar: 1 of 3 records did not get through"},
		},
		"no app":  {[]string{"--timeout=300ms"}, []string{"3 left", "the --timeout of 300ms is over"}},
		"a crash": {[]string{"--", "sh", "-c", "exit 7"}, []string{"3 left", "exit status 7"}},
	} {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"dev", seedOrders(t), "--exit-when-done", "--max-attempts=2", "--backoff-min=1ms"}, c.args...)
			bed.WantExit(t, bed.Exec(t, args...), 1, c.want...)
		})
	}
}

func TestDevRunsTheAppBesideASecondOneAndStopsIt(t *testing.T) {
	beginEmbeddedTest(t)
	var sidecars []*bed.Sidecar
	for range 2 {
		// Empty variables take back the free ports that other tests are given.
		sidecars = append(sidecars, bed.Command{
			Env: []string{"SIDECAR_GRPC_LISTEN=", "SIDECAR_HTTP_LISTEN=", "SIDECAR_HEALTH_LISTEN="},
			Args: []string{
				"dev", seedOrders(t), "--exit-when-done", "--log-level=info", "--log-format=json",
				"--", "sh", "-c", `echo "app $$ at $KAFKA_SIDECAR_ADDRESS"; exec sleep 600`,
			},
		}.Start(t).Listening())
	}
	for _, sidecar := range sidecars {
		pid, err := strconv.Atoi(strings.Fields(sidecar.WaitOutput("app ", " at "+sidecar.GRPCAddr))[1])
		bed.Must(t, err)
		app := sidecar.Stream(bed.Script{OnBatch: bed.AckAll})
		sidecar.WaitExit(0)
		bed.WantSame(t, "the offsets", bed.OffsetsIn(app.WaitDeliveries(3)), 0, 1, 2)
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the app still runs: %v", err)
		}
	}
}

func TestDevLetsProgramsInAndIsSeededWithWhatPeekPrints(t *testing.T) {
	beginEmbeddedTest(t)
	broker, schema := bed.FreeAddr(t), "--schema=orders-value="+bed.File(t, "order.avsc", devSchema)
	first := startDev(t, "--kafka-listen", broker, "--decode=value", schema, seedOrders(t))
	registry := printedAfter(first, "Registry")
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	bed.Must(t, err)
	defer client.Close()
	bed.Must(t, client.ProduceSync(bed.Context(t), &kgo.Record{Topic: "orders", Partition: 2, Key: []byte{0xff}}).FirstErr())
	peeked := bed.Exec(t, "peek", "--brokers", broker, "--group=g", "--topic=orders", "--decode=value", "--schema-registry", registry, "--json")
	bed.WantExit(t, peeked, 0)
	first.Stop()

	app := bed.Webhook(t, bed.Always(http.StatusOK))
	result := bed.Exec(t, "dev", "--decode=value", schema, "--seed=orders="+bed.File(t, "peeked.jsonl", peeked.Stdout), "--webhook", app.URL, "--exit-when-done")
	bed.WantExit(t, result, 0, "4 acknowledged")
	got := map[int]string{}
	for _, d := range app.WaitDeliveries(4) {
		got[d.Partition] += string(d.Key) + string(d.Value)
	}
	bed.WantEqual(t, "the records by partition", got, map[int]string{0: `{"n":1}{"n":2}{"n":3}`, 2: "\xff"})
}

func TestDevRefusesBadUsage(t *testing.T) {
	beginEmbeddedTest(t)
	for want, args := range map[string][]string{
		"TOPIC=FILE":               {"--seed", "orders.jsonl"},
		"no records to wait for":   {"--topic", "orders", "--exit-when-done"},
		"line 2: this is not JSON": {"--seed=orders=" + bed.File(t, "bad.jsonl", "{}\n{")},
		"put -- before":            {seedOrders(t), "app"},
		"start the app":            {seedOrders(t), "--", "./absent"},
	} {
		bed.WantFailure(t, bed.Exec(t, append([]string{"dev"}, args...)...), 2, want)
	}
}

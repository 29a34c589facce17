package examples

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestPythonWebhookStoresARepeatedRecordOnce(t *testing.T) {
	bed.Parallel(t)
	feed := bed.Shared(t).Feed(1)
	feed.Produce(orders(0, 3)...)
	database := newDatabase(t)
	// A second group gets the same records, with the same ids.
	for _, want := range [][2]int{{3, 0}, {0, 3}} {
		feed.Group = bed.Name(t, "group")
		app := pythonWebhook.start(t, database)
		sidecar := app.runSidecar(feed)
		feed.WaitCommit(0, 3)
		sidecar.Stop()
		app.stop()
		if got := [2]int{app.handled(), strings.Count(app.Stdout(), "already stored")}; got != want {
			t.Fatalf("stored and passed over %v, want %v", got, want)
		}
	}
}

func TestComposeFilesArgumentsFeedItsApp(t *testing.T) {
	bed.Parallel(t)
	text, err := os.ReadFile(root + "/compose/compose.yaml")
	bed.Must(t, err)
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	bed.Must(t, yaml.Unmarshal(text, &compose))

	feed := bed.Feed{Broker: bed.Private(t, bed.BrokerOptions{}), Topic: "orders", Group: "shop"}
	feed.Broker.CreateTopic("orders", 3)
	feed.Broker.CreateTopic("orders.dead", 3)
	feed.Produce(orders(0, 3)...)
	app := pythonWebhook.start(t)

	here := strings.NewReplacer("kafka:9092", feed.Broker.Addr(), ":8080", ":"+app.port)
	var args []string
	for _, arg := range compose.Services["sidecar"].Command {
		args = append(args, here.Replace(arg))
	}
	bed.Command{Args: args}.Start(t).Listening()
	feed.WaitCommit(0, 3)
	if app.handled() != 3 {
		t.Errorf("%d orders handled, want 3", app.handled())
	}
}

func TestInvoicesAppGivesOneInvoiceForEachOrderThroughAKill(t *testing.T) {
	bed.Parallel(t)
	const count = 500
	invoicing := pythonWebhook
	invoicing.command = []string{".venv/bin/python", "invoices.py"}
	feed := bed.Shared(t).Feed(1)
	invoices := feed.Broker.Topic(1)
	feed.Produce(orders(0, count)...)
	// With fixed partitions the second sidecar need not wait for the first one's session to end.
	flags := []string{"--reply-topic", invoices, "--exactly-once", "--partitions", "0"}
	app := invoicing.start(t)

	first := app.runSidecar(feed, flags...)
	bed.Reach(t, "orders before the kill", 20, app.handled)
	first.Kill()
	app.runSidecar(feed, flags...)
	feed.WaitCommit(0, count)

	written := feed.Broker.ReadCommitted(invoices)
	bed.WantEqual(t, "invoices", len(written), count)
	for i, invoice := range written {
		bed.WantEqual(t, "the invoice", string(invoice.Value), fmt.Sprintf(`{"order":%d,"cents":450}`, i))
	}
}

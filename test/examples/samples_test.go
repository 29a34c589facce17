package examples

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestSamples(t *testing.T) {
	bed.Parallel(t)
	for _, s := range []sample{
		{"go", grpcStream, []string{buildGo(t)}, 0},
		{"python", grpcStream, []string{".venv/bin/python", "app.py"}, 0},
		{"typescript", grpcStream, []string{"node", "dist/app.js"}, 0},
		{"java", grpcStream, []string{"java", "-XX:TieredStopAtLevel=1", "-cp", "target/classes:target/dependency/*", "example.App"}, 143},
		{"curl", httpStream, []string{"./consume.sh"}, 0},
		{"webhook-express", webhook, []string{"node", "dist/app.js"}, 0},
		pythonWebhook,
	} {
		for name, test := range map[string]func(*testing.T){
			"passes under sidecar dev":      s.passesUnderDev,
			"fails, reconnects and stops":   s.failsReconnectsAndStops,
			"scales with no repeat":         s.scalesWithNoRepeat,
			"goes on past a key that fails": s.goesOnPastAKeyThatFails,
		} {
			t.Run(s.dir+"/"+name, func(t *testing.T) {
				bed.Parallel(t)
				test(t)
			})
		}
	}
}

// passesUnderDev runs the command of examples/README.md.
func (s sample) passesUnderDev(t *testing.T) {
	args := []string{"dev", "--topic", "orders", "--seed", "orders=../orders.jsonl", "--exit-when-done"}
	if s.transport == webhook {
		args = append(args, "--webhook", "http://127.0.0.1:8080/events", "--app-address", ":0")
	}
	dev := bed.Command{Args: slices.Concat(args, []string{"--"}, s.command), Dir: filepath.Join(root, s.dir), Env: []string{newDatabase(t)}}
	result := dev.Exec(t)
	bed.WantExit(t, result, 0, "3 acknowledged")
	bed.WantEqual(t, "orders handled", len(handling.FindAllString(result.Stdout+result.Stderr, -1)), 3)
}

func noOrder() *kgo.Record { return &kgo.Record{Key: []byte("order-0"), Value: []byte("{no order")} }

func (s sample) failsReconnectsAndStops(t *testing.T) {
	feed := bed.Shared(t).Feed(1)
	letters := feed.Broker.Topic(1)
	// The batches that are open behind the failing record must wait for it too.
	flags := []string{"--dead-letter-topic", letters, "--max-attempts", "2", "--max-batch", "2", "--max-open-batches", "3"}
	app := s.start(t)
	if s.transport != webhook {
		bed.Eventually(t, "a word about the missing sidecar", func() bool { return app.Output() != "" })
	}

	feed.Produce(slices.Insert(orders(0, 5), 2, noOrder())...)
	sidecar := app.runSidecar(feed, flags...)
	feed.WaitCommit(0, 6)
	bed.WantDeadLetters(t, feed, letters, 2)
	bed.WantSame(t, "offsets handled", offsetsOf(t, app, 0), 0, 1, 3, 4, 5)

	sidecar.Stop()
	const backlog = 3000
	feed.Produce(orders(0, backlog)...)
	sidecar = app.runSidecar(feed, flags...)
	bed.Reach(t, "orders after the sidecar's restart", 8, app.handled)

	// The app is nearly always in the middle of a record, which it must finish.
	app.stop()
	sidecar.Stop()
	if committed, want := feed.Committed(0), int64(app.handled()+1); committed != want || committed >= backlog {
		t.Errorf("committed at %d, want %d, which is all that the app began and not the whole backlog", committed, want)
	}
}

// A partition's backlog takes the app longer than a rebalance waits for it.
func (s sample) scalesWithNoRepeat(t *testing.T) {
	const backlog, later = 60, 5
	feed := bed.Shared(t).Feed(2)
	feed.Produce(slices.Concat(orders(0, backlog), orders(1, backlog))...)
	flags := bed.Eager.With("--drain-timeout", "4s")
	first, second := s.start(t), s.start(t)
	first.runSidecar(feed, flags...)
	bed.Reach(t, "orders of the first pod", 1, first.handled)

	sidecar := second.runSidecar(feed, flags...)
	sidecar.WaitPartitions(1)
	feed.Produce(slices.Concat(orders(0, later), orders(1, later))...)
	bed.Reach(t, "orders of the second pod", 2, second.handled)
	// As when both are plain containers, they get the signal together.
	sidecar.Signal(syscall.SIGTERM)
	second.stop()
	sidecar.WaitExit(0)
	feed.WaitLagZero()

	for partition := range 2 {
		here, there := offsetsOf(t, first, partition), offsetsOf(t, second, partition)
		if !slices.IsSorted(here) || !slices.IsSorted(there) {
			t.Errorf("partition %d is out of order: %v and %v", partition, here, there)
		}
		all := slices.Sorted(slices.Values(slices.Concat(here, there)))
		bed.WantSame(t, "offsets handled", all, bed.Span(0, backlog+later)...)
	}
}

func (s sample) goesOnPastAKeyThatFails(t *testing.T) {
	// That is more than a webhook gets at once, and none may fail for that reason.
	const count = 70
	feed := bed.Shared(t).Feed(1)
	// The first order has the failing record's key.
	feed.Produce(slices.Insert(orders(0, count), 0, noOrder())...)
	app := s.start(t)
	sidecar := app.runSidecar(feed, "--ordering", "key", "--backoff-min", "1h", "--backoff-max", "1h")
	bed.Reach(t, "orders of other keys", count-1, app.handled)
	app.stop()
	sidecar.Stop()
	bed.WantSame(t, "offsets handled", slices.Sorted(slices.Values(offsetsOf(t, app, 0))), bed.Span(2, count+1)...)
}

// offsetsOf returns what the app has handled of a partition, in its order. The samples
// print only a record's id, which is TOPIC-PARTITION-OFFSET-EPOCH.
func offsetsOf(t *testing.T, app *app, partition int) (offsets []int64) {
	t.Helper()
	for _, id := range app.ids() {
		if parts := strings.Split(id, "-"); parts[1] == strconv.Itoa(partition) {
			offset, err := strconv.ParseInt(parts[2], 10, 64)
			bed.Must(t, err)
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

package dev

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/peek"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/server"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

// The summary shows so many records of a list, and so many bytes of a text. The report has all.
const (
	maxShownRecords = 10
	maxShownBytes   = 500
)

// An introduction is what a run prints before the app starts.
type introduction struct {
	broker, registry, app string
	replaced              []string
	seeded                map[string]int
}

// print writes all at once, so that whoever waits for one address can read the others.
func (i *introduction) print(out io.Writer, at server.Addresses) {
	var text strings.Builder
	text.WriteString("Kafka and the schema registry are embedded, and keep nothing.\n")
	row := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-12s  %s\n", label, value)
		}
	}
	row("Replaced", strings.Join(i.replaced, ", "))
	for _, topic := range slices.Sorted(maps.Keys(i.seeded)) {
		row("Seeded", topic+" with "+countRecords(int64(i.seeded[topic])))
	}
	row("Kafka broker", i.broker)
	row("Registry", i.registry)
	row("Webhook app", i.app)
	row("gRPC API", at.GRPC)
	row("HTTP API", at.HTTP)
	row("Health", at.Health)
	if !strings.HasPrefix(at.HTTP, "unix:") {
		row("Live page", "http://"+at.HTTP+"/")
	}
	_, _ = fmt.Fprintln(out, text.String()) // The exit code tells the result even if nobody reads.
}

func (r *Report) print(out io.Writer) {
	var text strings.Builder
	for _, sub := range r.Subscriptions {
		fmt.Fprintf(&text, "\nSubscription %s had %s: %d acknowledged, %d filtered, %d dead-lettered, %d parked, %d left.\n",
			sub.Name, countRecords(sub.Records), sub.Acked, sub.Filtered, sub.DeadLettered, sub.Parked, sub.Left)
		printList(&text, sub.Failures, func(f Failure) string {
			return fmt.Sprintf("%s/%d offset %d, %s after %d attempt(s): %s",
				f.Topic, f.Partition, f.Offset, strings.ReplaceAll(f.Outcome, "_", "-"), f.Attempts, cmp.Or(f.Reason, "no reason was given"))
		})
		printList(&text, sub.Problems, func(problem string) string { return problem })
	}
	fmt.Fprintf(&text, "Published: %s.\n", countRecords(int64(len(r.Published))))
	printList(&text, r.Published, func(line peek.Line) string {
		return fmt.Sprintf("%s/%d  key %s  value %s", line.Topic, line.Partition, show(line.Key, nil, line.KeyBase64), show(line.Value, line.ValueText, line.ValueBase64))
	})
	_, _ = io.WriteString(out, text.String()) // As above.
}

func printList[T any](out *strings.Builder, items []T, describe func(T) string) {
	for _, item := range items[:min(len(items), maxShownRecords)] {
		text := describe(item)
		if len(text) > maxShownBytes {
			text = record.Cut(text, maxShownBytes) + "..."
		}
		fmt.Fprintf(out, "  %s\n", telemetry.Printable(text))
	}
	if more := len(items) - maxShownRecords; more > 0 {
		fmt.Fprintf(out, "  and %d more, which --report lists\n", more)
	}
}

// show takes the most readable form that a key or value has.
func show(json []byte, text *string, binary []byte) string {
	switch {
	case json != nil:
		return string(json)
	case text != nil:
		return *text
	}
	return fmt.Sprintf("(%d bytes)", len(binary))
}

func countRecords(n int64) string {
	if n == 1 {
		return "1 record"
	}
	return fmt.Sprintf("%d records", n)
}

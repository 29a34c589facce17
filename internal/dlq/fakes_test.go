package dlq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

var (
	dead     = record.Partition{Topic: "dead"}
	errCrash = errors.New("the pod has died")
)

// fakeKafka is a dead-letter topic of one partition, and the checkpoint topic.
type fakeKafka struct {
	topicID    string
	start, end int64
	records    []record.Record
	// clock is in Unix milliseconds, and also numbers the records.
	clock int64
	reads int

	documents map[string]checkpoint.Document
	released  *checkpoint.RedriveProgress
	// writesLeft counts down to a crash. It is negative for none.
	writesLeft int
	changed    chan struct{}
}

func newFakeKafka(topicID string) *fakeKafka {
	return &fakeKafka{topicID: topicID, documents: map[string]checkpoint.Document{}, writesLeft: -1, changed: make(chan struct{})}
}

func (k *fakeKafka) queue() Queue {
	return Queue{
		Settings: config.Subscription{Group: "ours", DeadLetterTopic: dead.Topic}, Store: k,
		OpenTopic: func() Topic { return k }, Log: slog.New(slog.DiscardHandler),
	}
}

// add writes a dead letter, and returns its id.
func (k *fakeKafka) add(group, reason, version string) string {
	k.clock++
	id := fmt.Sprint("id-", k.clock)
	r := record.Record{Offset: k.end, Timestamp: k.clock}
	for pair := range slices.Chunk([]string{
		"version", version, "topic", "refunds", "partition", "0", "offset", strconv.FormatInt(k.clock, 10), "timestamp", "0",
		"group", group, "record-id", id, "attempts", "1", "reason", reason,
	}, 2) {
		r.Headers = append(r.Headers, record.Header{Key: "sidecar-" + pair[0], Value: []byte(pair[1])})
	}
	k.records, k.end = append(k.records, r), k.end+1
	return id
}

func (k *fakeKafka) between(r record.Range) []record.Record {
	at := func(offset int64) int {
		return sort.Search(len(k.records), func(i int) bool { return k.records[i].Offset >= offset })
	}
	return k.records[at(r.From):at(max(r.From, r.To))]
}

func (k *fakeKafka) Extents(context.Context) (string, []deadletter.Extent, error) {
	return k.topicID, []deadletter.Extent{{Partition: dead, Range: record.Range{From: k.start, To: k.end}}}, nil
}

func (k *fakeKafka) Read(_ context.Context, extent deadletter.Extent, each func([]record.Record) error) error {
	// Like librdkafka, it goes on at the next offset whatever has become of the log.
	for rest := k.between(extent.Range); len(rest) > 0; rest = k.between(extent.Range) {
		batch := slices.Clone(rest[:min(7, len(rest))])
		k.reads, extent.From = k.reads+1, batch[len(batch)-1].Offset+1
		if err := each(batch); err != nil {
			return err
		}
	}
	return nil
}

func (k *fakeKafka) Close()                     {}
func (k *fakeKafka) Sync(context.Context) error { return nil }
func (k *fakeKafka) Readable() bool             { return true }

func (k *fakeKafka) Documents(...checkpoint.DocumentKind) ([]checkpoint.Document, <-chan struct{}) {
	var documents []checkpoint.Document
	for _, name := range slices.Sorted(maps.Keys(k.documents)) {
		documents = append(documents, k.documents[name])
	}
	return documents, k.changed
}

func (k *fakeKafka) write(change func()) error {
	if k.writesLeft == 0 {
		return errCrash
	}
	k.writesLeft--
	change()
	k.changed = make(chan struct{})
	return nil
}

func (k *fakeKafka) WriteDocuments(_ context.Context, documents ...checkpoint.Document) error {
	for _, d := range documents {
		err := k.write(func() {
			if k.documents[d.Name] = d; d.Data == nil {
				delete(k.documents, d.Name)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *fakeKafka) RedriveProgress(record.Partition) *checkpoint.RedriveProgress { return k.released }

func (k *fakeKafka) CopyRedriveProgress(_ context.Context, _ record.Partition, p recovery.Position) (bool, error) {
	return true, k.setReleased(p, true)
}

func (k *fakeKafka) setReleased(p recovery.Position, isCopy bool) error {
	return k.write(func() {
		k.released = &checkpoint.RedriveProgress{Position: p, Written: time.UnixMilli(k.clock), Copy: isCopy}
	})
}

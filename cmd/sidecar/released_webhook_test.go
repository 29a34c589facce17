package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/webhook"
)

const sampleTraceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// webhookNames posts records in each format, and lists what the app sees and what becomes of its reply.
func webhookNames(t *testing.T) []string {
	names := namesInSource(t, "webhook notice ", "internal/webhook/notices.go", regexp.MustCompile(`n\.kind, .*= "(\w+)"`))
	schema := &record.Schema{ID: 1, Type: "AVRO", Name: "Order", URL: "http://registry/schemas/ids/1"}
	records := []record.Record{
		{
			Timestamp: 1, Key: []byte("k"), Value: []byte("v"), Origin: &record.Origin{Redriven: true, Replayed: true},
			Headers:  []record.Header{{Key: "traceparent", Value: []byte(sampleTraceparent)}, {Key: "tracestate", Value: []byte("a=b")}},
			Prepared: &record.Prepared{Key: []byte("1"), Value: []byte("{}"), KeySchema: schema, ValueSchema: schema},
		},
		{Value: []byte{0xff}, Prepared: &record.Prepared{Error: "not Avro"}},
		{Headers: []record.Header{{Key: "ce_id", Value: []byte("1")}, {Key: "ce_time", Value: []byte("never")}}},
		{},
	}
	for _, format := range []config.WebhookFormat{config.FormatBinary, config.FormatStructured, config.FormatBatch} {
		for _, r := range records {
			header, body, outputs := post(t, format, &r)
			names = slices.Concat(names, requestNames(t, format, header, body), replyNames(outputs))
		}
	}
	return names
}

func requestNames(t *testing.T, format config.WebhookFormat, header http.Header, body []byte) (names []string) {
	prefix := "webhook " + string(format)
	for name := range header {
		names = append(names, prefix+" header "+name)
	}
	if format == config.FormatBinary {
		return append(names, prefix+" type "+header.Get("Ce-Type"))
	}
	// A batch has one event here.
	body = []byte(strings.Trim(string(body), "[]"))
	var event struct{ Type string }
	must(t, json.Unmarshal(body, &event))
	return append(append(names, prefix+" type "+event.Type), objectKeys(t, prefix+" attribute ", body)...)
}

// reply sends each header that the sidecar reads, with a value that shows in the output.
func reply(w http.ResponseWriter, tombstone bool) {
	for name, value := range map[string]string{
		"Kafka-Topic": "Kafka-Topic", "Kafka-Key": "Kafka-Key", "Kafka-Headers": "Kafka-Headers=1",
		"Content-Type": "text/plain", "Ce-Id": "1", "Traceparent": sampleTraceparent, "Tracestate": "a=b",
	} {
		w.Header().Set(name, value)
	}
	if tombstone {
		w.Header().Set("Kafka-Tombstone", "true")
	} else {
		_, _ = io.WriteString(w, "done")
	}
}

// replyNames lists the headers of reply that took effect, and those that the sidecar gave the output.
func replyNames(outputs []record.Output) (names []string) {
	for _, output := range outputs {
		for name, heeded := range map[string]bool{
			"Kafka-Topic": output.Topic == "Kafka-Topic", "Kafka-Key": string(output.Key) == "Kafka-Key",
			"Kafka-Headers": record.LastHeader(output.Headers, "Kafka-Headers") != nil, "Kafka-Tombstone": output.Value == nil,
		} {
			if heeded {
				names = append(names, "webhook reply header "+name)
			}
		}
		for _, h := range output.Headers {
			if h.Key != "Kafka-Headers" {
				names = append(names, "webhook output header "+h.Key)
			}
		}
	}
	return names
}

// post has a real sender deliver one record. Its reply is a tombstone if the record is one.
func post(t *testing.T, format config.WebhookFormat, r *record.Record) (header http.Header, body []byte, outputs []record.Output) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header = request.Header
		body, _ = io.ReadAll(request.Body) // A cut body fails as JSON.
		if format == config.FormatBatch {
			w.WriteHeader(http.StatusNoContent)
		} else {
			reply(w, r.Value == nil)
		}
	}))
	defer app.Close()
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, []byte("whsec_"+strings.Repeat("A", 32)), 0o600))
	sub := config.Subscription{
		Name: "s", Topics: []string{"orders"}, MaxInFlight: 1, AckDeadline: time.Minute,
		Webhook: &config.Webhook{URL: app.URL, Format: format, InlineJSON: true, AckStatuses: []int{200, 204}, SigningSecretFile: secret},
	}
	if format != config.FormatBatch {
		sub.Publishing.ReplyTopic = "replies"
	}
	sender, err := webhook.New(sub, slog.New(slog.DiscardHandler))
	must(t, err)
	sender.PublishReplies(func(context.Context, []record.Output) error { return nil })

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	session := &oneBatch{answered: cancel, batch: &delivery.Batch{
		Partition: record.Partition{Topic: "orders"}, AckID: "b", Context: ctx,
		Items: []delivery.Item{{Record: r, ID: "r", AckID: "a", Attempt: 1}},
	}}
	sender.Run(ctx, session)
	app.Close() // This waits for the handler.
	if session.answer == nil || session.answer.Outcome != delivery.Acked {
		t.Fatalf("in the format %s the answer is %+v", format, session.answer)
	}
	return header, body, session.answer.Outputs
}

// oneBatch is a webhook's session without notices.
type oneBatch struct {
	webhook.Session
	once     sync.Once
	batch    *delivery.Batch
	answer   *delivery.Answer
	answered func()
}

func (s *oneBatch) SetReachable(bool) {}

func (s *oneBatch) NextBatch(ctx context.Context) (batch *delivery.Batch, err error) {
	if s.once.Do(func() { batch = s.batch }); batch == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return batch, nil
}

func (s *oneBatch) Answer(_ *delivery.Batch, answer delivery.Answer) {
	s.answer = &answer
	s.answered()
}

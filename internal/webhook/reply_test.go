package webhook

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// answerToReply posts one record under --reply-topic to an app that sends these bytes.
func answerToReply(t *testing.T, sent string) delivery.Answer {
	t.Helper()
	app := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, sent)
			_ = conn.Close()
		}
	})
	sub := subscription(config.Webhook{URL: app.URL})
	sub.Publishing.ReplyTopic = "invoices"
	sender, err := New(sub, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	sender.PublishReplies(func(context.Context, []record.Output) error { return nil })
	return run(t, sender).send(one())
}

func TestReplyIsPublishedOnlyIfItEndsAtItsLength(t *testing.T) {
	t.Parallel()
	head := func(length int) string {
		return "HTTP/1.1 200 OK\r\nContent-Length: " + strconv.Itoa(length) + "\r\n\r\n"
	}
	text := strings.Repeat("é", 3000)
	whole := answerToReply(t, head(len(text))+text)
	equal(t, "published whole", len(whole.Outputs) == 1 && string(whole.Outputs[0].Value) == text, true)

	for name, sent := range map[string]string{
		"a length in characters":  head(utf8.RuneCountInString(text)) + text,
		"a rest like HTTP's H":    head(utf8.RuneCountInString("Müller GmbH")) + "Müller GmbH",
		"a line break after it":   head(2) + "\x00\x01\r\n",
		"a last chunk after none": "HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	} {
		answer := answerToReply(t, sent)
		equal(t, name, []any{answer.Outcome, len(answer.Outputs), strings.Contains(answer.Reason, "Content-Length")},
			[]any{delivery.Failed, 0, true})
	}
}

package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// maxRetryAfter keeps one wrong header from stopping delivery for days.
const maxRetryAfter = 10 * time.Minute

// answerFor applies the table of answers. eventIDs is empty unless the request
// was in the batch format.
func answerFor(hook *config.Webhook, r reply, batch *delivery.Batch, eventIDs []string) delivery.Answer {
	outcome := outcomeOf(hook, r.status)
	switch {
	case outcome == delivery.Acked && len(eventIDs) > 0:
		failures, err := failuresIn(r, batch.Items, eventIDs)
		if err != nil {
			reason := fmt.Sprintf("%s, but nothing is acknowledged: %v", statusText(r.status), err)
			return delivery.Answer{Outcome: delivery.Failed, Reason: reason}
		}
		return delivery.Answer{Outcome: outcome, Failures: failures}
	case outcome == delivery.Acked, outcome == delivery.Accepted:
		return delivery.Answer{Outcome: outcome}
	default:
		return delivery.Answer{Outcome: outcome, Reason: r.reason(), RetryAfter: retryAfter(r.header.Get("Retry-After"), time.Now())}
	}
}

func outcomeOf(hook *config.Webhook, status int) delivery.Outcome {
	switch {
	case slices.Contains(hook.AckStatuses, status):
		return delivery.Acked
	case slices.Contains(hook.RejectStatuses, status):
		return delivery.Refused
	case slices.Contains(hook.UnavailableStatuses, status):
		return delivery.Unavailable
	case status/100 == 2:
		return delivery.Accepted
	default:
		return delivery.Failed
	}
}

func statusText(status int) string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(status) + " " + http.StatusText(status))
}

func (r reply) reason() string {
	reason := statusText(r.status)
	if r.status/100 == 3 {
		reason += " (redirects are not followed)"
	}
	if said := clean(string(r.body[:min(len(r.body), maxReasonBytes+1)])); said != "" {
		reason += ": " + said
	}
	return reason
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(0, min(at.Sub(now), maxRetryAfter))
	}
	return 0
}

// listedFailure is one entry of {"failed": [...]}.
type listedFailure struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

var errNoList = errors.New(`the reply is not of the form {"failed": [{"id": "...", "reason": "..."}]}`)

// failuresIn finds the records that a batch's reply lists. An id is a record's
// or, for records that bring their own, that of every event which has it.
func failuresIn(r reply, items []delivery.Item, eventIDs []string) ([]delivery.Failure, error) {
	list, err := readList(r)
	if err != nil || len(list) == 0 {
		return nil, err
	}
	indexes := make(map[string][]int, len(items))
	for i, item := range items {
		indexes[item.ID] = append(indexes[item.ID], i)
		indexes[eventIDs[i]] = append(indexes[eventIDs[i]], i)
	}
	reasons := make([]string, len(items))
	for _, listed := range list {
		if indexes[listed.ID] == nil {
			return nil, fmt.Errorf("the reply lists the id %q, which is not in the batch", clean(listed.ID))
		}
		for _, i := range indexes[listed.ID] {
			reasons[i] = cmp.Or(reasons[i], clean(listed.Reason), "listed as failed")
		}
	}
	var failures []delivery.Failure
	for i, reason := range reasons {
		if reason != "" {
			failures = append(failures, delivery.Failure{Index: i, Reason: reason})
		}
	}
	return failures, nil
}

// readList lets the everyday replies pass as "none failed": no body, "OK",
// {"ok": true}. Whatever may have been meant as a list must be exactly one.
func readList(r reply) ([]listedFailure, error) {
	if !r.whole {
		return nil, errors.New("the reply is cut short or too long")
	}
	body := bytes.TrimSpace(bytes.TrimPrefix(r.body, []byte(byteOrderMark)))
	switch encoding := r.header.Get("Content-Encoding"); {
	case len(body) == 0, string(body) == "[]":
		return nil, nil
	case encoding != "" && encoding != "identity":
		return nil, errors.New("the reply is compressed")
	case body[0] == '{':
		return readListObject(body)
	case bytes.ContainsAny(body, "[{"):
		return nil, errNoList
	default:
		return nil, nil
	}
}

func readListObject(body []byte) ([]listedFailure, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) != nil {
		return nil, errNoList
	}
	if failed, ok := members["failed"]; ok {
		var list []listedFailure
		if json.Unmarshal(failed, &list) != nil {
			return nil, errNoList
		}
		return list, nil
	}
	// A list under another name is more likely a slip than a success.
	if bytes.ContainsRune(body, '[') {
		return nil, errNoList
	}
	return nil, nil
}

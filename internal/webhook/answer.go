package webhook

import (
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
	case outcome == delivery.Acked && r.unfinished:
		// A handler that fails after its status has left can only break off the body.
		return delivery.Answer{Outcome: delivery.Failed, Reason: statusText(r.status) + ", but the answer broke off before its end"}
	case outcome == delivery.Acked, outcome == delivery.Accepted:
		return delivery.Answer{Outcome: outcome}
	}
	longest := maxRetryAfter
	if outcome == delivery.Failed {
		longest = delivery.MaxDuration // It can only park the records, and stops no others.
	}
	return delivery.Answer{Outcome: outcome, Reason: r.reason(), RetryAfter: retryAfter(r.header.Get("Retry-After"), longest, time.Now())}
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

func retryAfter(header string, longest time.Duration, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(0, min(at.Sub(now), longest))
	}
	return 0
}

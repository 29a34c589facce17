package config

import (
	"errors"
	"fmt"
	"mime"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	webhookTopics       = "webhook-topics"
	ackStatuses         = "webhook-ack-statuses"
	rejectStatuses      = "webhook-reject-statuses"
	unavailableStatuses = "webhook-unavailable-statuses"
)

var (
	statusClass = regexp.MustCompile(`^([2-5])[xX][xX]$`)
	headerName  = regexp.MustCompile("^[a-zA-Z0-9!#$%&'*+.^_`|~-]+$")
	placeholder = regexp.MustCompile(`\{[\w.-]*\}`)
)

func parseWebhookURL(text string) (string, error) {
	_, err := parseURL(strings.ReplaceAll(text, "{topic}", "topic"))
	return text, err
}

// parseURL checks an HTTP URL. Its errors leave the URL out, since it may hold a secret.
func parseURL(text string) (string, error) {
	if unknown := placeholder.FindString(text); unknown != "" {
		return "", fmt.Errorf("%s is not replaced; only {topic} is, in the URL for records", unknown)
	}
	if strings.HasPrefix(text, unixPrefix) {
		return "", errors.New("give the socket to --webhook-socket, and a URL such as http://app/events here")
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("this is not an HTTP URL, such as http://127.0.0.1:8080/events")
	}
	if _, port, ok := splitAddress(u.Host); u.Port() != "" && (!ok || port == 0) {
		return "", errors.New("the URL's host is malformed, or its port is not from 1 to 65535")
	}
	return text, nil
}

func parseContentType(text string) (string, error) {
	if text == "" || strings.EqualFold(text, "auto") {
		return "", nil
	}
	if kind, _, err := mime.ParseMediaType(text); err != nil || !strings.Contains(kind, "/") || strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("%q is neither auto nor a media type, such as application/json", text)
	}
	return text, nil
}

func addWebhookTopic(b *builder, v value) (err error) {
	if _, err := parseTopicName(v.key); err != nil {
		return err
	}
	topic := b.hook.Topics[v.key]
	if v.field == "webhook" {
		topic.URL, err = parseWebhookURL(v.text)
	} else {
		topic.ContentType, err = parseContentType(v.text)
	}
	b.hook.Topics[v.key] = topic
	return err
}

func addHeaderFile(b *builder, v value) error {
	if !headerName.MatchString(v.key) {
		return errors.New("what stands before = is not a header's name; write NAME=FILE")
	}
	name := textproto.CanonicalMIMEHeaderKey(v.key)
	if isSidecarHeader(name) {
		return fmt.Errorf("the sidecar sets the header %s itself; choose another name", name)
	}
	path, err := parseSecretFile(strings.TrimSpace(v.text))
	b.hook.HeaderFiles[name] = path
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// isSidecarHeader takes a name in its canonical form.
func isSidecarHeader(name string) bool {
	family, _, _ := strings.Cut(name, "-")
	return slices.Contains([]string{"Ce", "Kafka", "Sidecar"}, family) || slices.Contains([]string{
		"Host", "Connection", "Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Expect", "Upgrade",
		"Traceparent", "Tracestate", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature",
	}, name)
}

func statuses(field func(*builder) *[]int) parser {
	p := list(func(b *builder, v value) error {
		codes, ok := parseRange(statusClass.ReplaceAllString(v.text, "${1}00-${1}99"), 200, 599)
		if !ok {
			return fmt.Errorf("%q is not a status from 200 to 599, a range such as 500-504 or a class such as 5xx", v.text)
		}
		row := field(b)
		*row = slices.Compact(slices.Sorted(slices.Values(append(*row, codes...))))
		return nil
	})
	p.mayBeEmpty = true
	return p
}

// separateStatuses gives each status one meaning: a row that the user wrote
// takes it from a row that is a default.
func (b *builder) separateStatuses() {
	names := []string{ackStatuses, rejectStatuses, unavailableStatuses}
	rows := []*[]int{&b.hook.AckStatuses, &b.hook.RejectStatuses, &b.hook.UnavailableStatuses}
	for i, name := range names {
		if !b.given(name) {
			continue
		}
		claimed := func(status int) bool { return slices.Contains(*rows[i], status) }
		for j, other := range names {
			if !b.given(other) {
				*rows[j] = slices.DeleteFunc(*rows[j], claimed)
			} else if at := slices.IndexFunc(*rows[j], claimed); j > i && at >= 0 {
				b.addProblem(other, "%d is also in %s; list it in one of them", (*rows[j])[at], b.originOf(name))
			}
		}
	}
}

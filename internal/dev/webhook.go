package dev

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// origin is a URL up to its path. The URL is edited as text, since it may hold "{topic}".
var origin = regexp.MustCompile(`^[^/]*//[^/?#]*`)

// redirectWebhooks sends every request to the app's address, and returns that with a free
// port in place of 0. Without an address it refuses a webhook on another machine, which may be
// the real app, unless the command line has named it.
func redirectWebhooks(subs []config.Subscription, address, named string) (_ string, err error) {
	if address, err = withPort(address); err != nil {
		return "", fmt.Errorf("--app-address: %w", err)
	}
	var hasWebhook bool
	for _, sub := range subs {
		if sub.Webhook == nil {
			continue
		}
		hasWebhook = true
		if address != "" {
			sub.Webhook.Socket = ""
		}
		editURLs(sub, func(text string) string {
			if address != "" {
				return origin.ReplaceAllLiteralString(text, "http://"+address)
			}
			if host := hostOf(text); sub.Webhook.Socket == "" && !isLoopback(host) && host != hostOf(named) {
				err = fmt.Errorf("subscription %s would post to %s, which may be your real app; "+
					"say where the one under test listens, as with --app-address 127.0.0.1:8080", sub.Name, host)
			}
			return text
		})
	}
	if address != "" && !hasWebhook {
		return "", errors.New("--app-address is for a webhook, but records would go to the stream; set --webhook too")
	}
	return address, err
}

// editURLs replaces each URL that a subscription posts to.
func editURLs(sub config.Subscription, edit func(string) string) {
	set := func(text *string) {
		if *text != "" {
			*text = edit(*text)
		}
	}
	set(&sub.Webhook.URL)
	set(&sub.Webhook.NoticesURL)
	for i := range sub.Routes {
		set(&sub.Routes[i].Webhook)
	}
	for name, topic := range sub.Webhook.Topics {
		set(&topic.URL)
		sub.Webhook.Topics[name] = topic
	}
}

func hostOf(text string) string {
	parsed, err := url.Parse(strings.ReplaceAll(text, "{topic}", "topic"))
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func isLoopback(host string) bool {
	ip := net.ParseIP(host)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// withPort replaces port 0 with one that is free now.
func withPort(address string) (string, error) {
	if !strings.HasSuffix(address, ":0") {
		return address, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

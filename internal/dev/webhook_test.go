package dev

import (
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

func subscriptions(t *testing.T, args string) []config.Subscription {
	t.Helper()
	cfg, err := config.Parse(strings.Fields("--brokers b --group g " + args))
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Subscriptions
}

func TestAppAddressReplacesTheHostOfEveryWebhook(t *testing.T) {
	subs := subscriptions(t, "--topic t --webhook https://app.invalid/in/{topic}?a=b --webhook-notices http://app.invalid:81/notices")
	subs[0].Routes = []config.Route{{Webhook: "http://other.invalid"}}
	address, err := redirectWebhooks(subs, config.FreePort, "")
	if err != nil || address == config.FreePort {
		t.Fatalf("got %s, %v", address, err)
	}
	got, app := []string{subs[0].Webhook.URL, subs[0].Webhook.NoticesURL, subs[0].Routes[0].Webhook}, "http://"+address
	if want := []string{app + "/in/{topic}?a=b", app + "/notices", app}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWebhookOnAnotherMachineMustBeNamedOnTheCommandLine(t *testing.T) {
	for _, c := range []struct {
		args, named string
		allowed     bool
	}{
		{"--webhook http://localhost:8080/", "", true},
		{"--webhook http://app.invalid/", "http://app.invalid/", true},
		{"--webhook http://app.invalid/", "", false},
		{"--webhook http://[::1]:8080/ --webhook-notices http://app.invalid/", "http://[::1]:8080/", false},
	} {
		if _, err := redirectWebhooks(subscriptions(t, "--topic t "+c.args), "", c.named); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

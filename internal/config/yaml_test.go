package config

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTheManualsExampleHoweverItIsSaved(t *testing.T) {
	example := manualExample(t)
	want := load(t, "--config "+write(t, "s.yaml", example))
	refunds, orders := want.Subscriptions[0], want.Subscriptions[1]
	same(t, []any{refunds.Name, refunds.Start.Kind, refunds.Recover, refunds.Webhook == nil, orders.CheckpointTopic, orders.Kafka.Properties["client.rack"]},
		[]any{"refunds", StartEarliest, map[Cause]Action{RetentionOverrun: {}}, true, "shipping.checkpoints", "eu-west-1a"})
	same(t, orders.Webhook.Topics, map[string]WebhookTopic{"invoices": {"http://127.0.0.1:8080/invoices", "application/pdf"}})

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	must(t, err)
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(example, "\n", "\r\n"), utf16, "# caf\xe9\n---\n" + example + "---\n",
		"x-keyed: &keyed {ordering: KEY, group: beaten}\n" + strings.Replace(example, "ordering: key", "<<: *keyed", 1),
	} {
		same(t, load(t, "--config "+write(t, "s.yaml", text)), want)
	}
}

func TestAVariableIsNeverSyntax(t *testing.T) {
	const password = ` a #b: $c ${D} "e" 'f' \g`
	for _, form := range []string{"X:\n  sasl.password: ${P}", "X:\n  - sasl.password=${P}", "X:\n  sasl.password: ' a #b: $c $${D} \"e\" ''f'' \\g'"} {
		args := minimal + "-X security.protocol=sasl_ssl -X sasl.mechanism=PLAIN -X sasl.username=u --config " + write(t, "s.yaml", form)
		same(t, load(t, args, "P="+password+"\n").Subscriptions[0].Kafka.Properties["sasl.password"], password)
	}
}

func TestBadFiles(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	const two = "subscriptions:\n- {name: a, group: a}\n- {name: b, group: b}\n"
	for text, want := range map[string]string{
		bomb:                                            "too large once its aliases",
		"x-a: &a [*a]":                                  "too large once its aliases",
		"#" + strings.Repeat("x", 1<<20):                "larger than 1 MiB",
		"a\x00":                                         "not text",
		"rate: 1\n\tgroup: g":                           "s.yaml:2: found a tab",
		"rate: 1\n---\nrate: 2":                         "s.yaml:3: a second document",
		"- rate":                                        `"key: value"`,
		"\ntopics: t":                                   `s.yaml:2: topics: unknown key; the nearest is "topic"`,
		"maxBatch: 1":                                   `the nearest is "max-batch"`,
		"\"\\e[2J\": 1":                                 "\uFFFD[2J: unknown key",
		"rate: 1\nrate: 2":                              "s.yaml:2: rate: line 1 sets this key too",
		"rate: [1]":                                     "expected one value",
		"topic:\n- a\n- b/c":                            "s.yaml:3: topic: \"b/c\" is not a topic name",
		"group: ${NOPE}":                                "s.yaml:1: group: the variable NOPE is not set",
		"X:\n  sasl.password: *hunter2":                 "s.yaml:2: an alias has no anchor",
		"X:\n  sasl.password: !hunter2":                 "leading !",
		"X:\n  sasl.password: #hunter2":                 "the value is missing",
		"X:\n  sasl.password: a #hunter2":               "dropped as a comment",
		"X:\n  sasl.password=hunter2: b":                "not a property's name",
		"subscriptions: {a: {}}":                        "- name: NAME",
		"subscriptions: [{}, {}]":                       "each needs a name",
		"subscriptions: [{name: a},{name: a}]":          "two have the name",
		"subscriptions: [{memory: 1}]":                  "top level",
		two + "memory: 7MiB":                            "at least 8MiB",
		two + "checkpoint-topic: c":                     `both use "c"`,
		strings.Replace(two, "group: b", "group: a", 1): "both use the group",
		"webhook: http://h\nwebhook-topics: {tt: {webhook: 'http://i'}}": `"tt" is not read`,
		"webhook: http://h\nwebhook-topics: {t: {url: 'http://i'}}":      `the nearest is "webhook"`,
	} {
		base := "--kafka-config " + write(t, "c.properties", "bootstrap.servers=b\ngroup.id=g")
		if !strings.HasPrefix(text, "topic:") {
			base += " --topic t"
		}
		refused(t, base+" --config "+write(t, "s.yaml", text), want)
	}
}

package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

const (
	streamInFlight  = 10_000
	webhookInFlight = 64
	// leastMemory is what one subscription needs for a fetch and a batch.
	leastMemory = 4 << 20
)

// finishSubscription fills in the defaults that depend on other settings, and
// checks the settings against each other.
func (d *draft) finishSubscription() {
	if strings.Trim(d.Group, `"'`) != d.Group {
		d.warnings = append(d.warnings, d.where("group")+": the quotes count as part of the group's name; remove them if they are not meant to")
	}
	d.finishTopics()
	d.finishBackoff()
	d.finishClient()
	if d.hook.URL == "" {
		d.MaxInFlight = cmp.Or(d.MaxInFlight, streamInFlight)
		return
	}
	d.MaxInFlight = cmp.Or(d.MaxInFlight, webhookInFlight)
	d.separateStatuses()
	d.Webhook = &d.hook
}

func (d *draft) checkRequired(needed []string) {
	missing := map[string]bool{"brokers": len(d.client.Brokers) == 0, "group": d.Group == "", "topic": len(d.Topics) == 0}
	for _, s := range sourceSettings() {
		if missing[s.name] && slices.Contains(needed, s.name) {
			d.refuseAt("subscription "+d.Name, "--%s is required; give the flag, %s or the file's key %q", s.name, s.variable(), s.name)
		}
	}
}

func (d *draft) finishTopics() {
	switch d.CheckpointTopic {
	case "":
		d.CheckpointTopic = defaultCheckpointTopic(d.Group)
	case checkpointsOff:
		d.CheckpointTopic = ""
	}
	if slices.Contains(d.Topics, d.CheckpointTopic) {
		d.refuse("topic", "%q is this group's checkpoint topic; read another topic or set --checkpoint-topic", d.CheckpointTopic)
	}
	if slices.Contains(d.Topics, d.DeadLetterTopic) {
		d.refuse("topic", "%q is also the dead-letter topic, so failed records would go round for ever; use \"sidecar dlq redrive\" to deliver them again",
			d.DeadLetterTopic)
	}
	if d.DeadLetterTopic != "" && d.DeadLetterTopic == d.CheckpointTopic {
		d.refuse("dead-letter-topic", "%q is also the checkpoint topic; give each its own", d.DeadLetterTopic)
	}
	if len(d.Partitions) > 0 && slices.ContainsFunc(d.Topics, isPattern) {
		d.refuse("partitions", "fixed partitions need topics by name, not by a pattern")
	}
}

func isPattern(topic string) bool { return strings.HasPrefix(topic, "^") }

// finishBackoff moves a default out of the way of the bound that was given.
func (d *draft) finishBackoff() {
	switch {
	case d.BackoffMin <= d.BackoffMax:
	case !d.given("backoff-max"):
		d.BackoffMax = d.BackoffMin
	case !d.given("backoff-min"):
		d.BackoffMin = d.BackoffMax
	default:
		d.refuse("backoff-min", "%s is longer than the %s of %s", d.BackoffMin, d.BackoffMax, d.where("backoff-max"))
	}
}

func (d *draft) reads(topic string) bool {
	return slices.ContainsFunc(d.Topics, func(t string) bool {
		return t == topic || isPattern(t) && regexp.MustCompile(t).MatchString(topic)
	})
}

// checkTogether checks the subscriptions against each other.
func checkTogether(drafts []*draft) {
	for i, d := range drafts {
		for _, earlier := range drafts[:i] {
			switch {
			case d.Group == "":
			case d.Group == earlier.Group:
				d.refuse("group", "the subscriptions %s and %s both use the group %q; give each its own", earlier.Name, d.Name, d.Group)
			case d.CheckpointTopic != "" && d.CheckpointTopic == earlier.CheckpointTopic:
				d.refuse("checkpoint-topic", "the subscriptions %s and %s both use %q; give each its own", earlier.Name, d.Name, d.CheckpointTopic)
			}
		}
		d.checkWebhookIsUsed(drafts)
	}
}

// checkWebhookIsUsed refuses a webhook's setting that reaches no webhook, unless
// it only repeats the default.
func (d *draft) checkWebhookIsUsed(all []*draft) {
	for _, s := range webhookSettings() {
		values := d.valuesOf(s)
		if !d.given(s.name) || slices.EqualFunc(values, s.values(s.initial, ""), func(a, b value) bool { return a.text == b.text }) {
			continue
		}
		for _, v := range values {
			uses := func(other *draft) bool {
				return other.Webhook != nil && (other == d && s.shape != shapeTopics ||
					slices.Contains(other.valuesOf(s), v) && (s.shape != shapeTopics || other.reads(v.key)))
			}
			switch {
			case slices.ContainsFunc(all, uses):
			case d.Webhook == nil:
				d.refuseAt(v.origin, "this is for a webhook, but records would go to the stream; set --webhook too")
			default:
				d.refuseAt(v.origin, "the topic %q is not read; the nearest is %q", v.key, suggest.Nearest(v.key, d.Topics))
			}
		}
	}
}

func (d *draft) finishProcess() {
	if n := len(d.process.Subscriptions); d.process.Memory < int64(n)*leastMemory {
		d.refuse("memory", "%d bytes is too little; each subscription needs 4MiB, so give at least %dMiB", d.process.Memory, 4*n)
	}
	d.checkListeners()
	d.checkAPIAccess()
}

func (d *draft) checkListeners() {
	names := []string{"grpc-listen", "http-listen", "health-listen"}
	addresses := []string{d.process.GRPCListen, d.process.HTTPListen, d.process.HealthListen}
	for i, address := range addresses {
		if first := slices.Index(addresses, address); first < i && !strings.HasSuffix(address, ":0") {
			d.refuse(names[i], "%s is also the address of %s; give each listener its own", address, d.where(names[first]))
		}
	}
	if api := d.process.API; api.TokenFile != "" || api.ClientCAFile != "" {
		return
	}
	for i, address := range addresses[:2] {
		if !isLocal(address) {
			d.refuse(names[i], "other machines could read and acknowledge records on %s; "+
				"set --api-token-file or --api-client-ca-file, or listen on 127.0.0.1 or unix:PATH", address)
		}
	}
}

func (d *draft) checkAPIAccess() {
	switch api := d.process.API; {
	case api.CertFile != "" && api.KeyFile == "":
		d.refuse("api-cert-file", "it needs --api-key-file too")
	case api.KeyFile != "" && api.CertFile == "":
		d.refuse("api-key-file", "it needs --api-cert-file too")
	case api.ClientCAFile != "" && api.CertFile == "":
		d.refuse("api-client-ca-file", "mTLS needs --api-cert-file and --api-key-file too")
	}
}

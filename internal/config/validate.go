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
	// minSubscriptionMemory is what one subscription needs for a fetch and a batch.
	minSubscriptionMemory = 4 << 20
)

// resolveSubscription fills in the defaults that depend on other settings, and
// checks the settings against each other.
func (b *builder) resolveSubscription() {
	if strings.Trim(b.Group, `"'“”‘’`) != b.Group {
		b.warnings = append(b.warnings, b.originOf("group")+": the quotes count as part of the group's name; remove them if they are not meant to")
	}
	b.resolveTopics()
	b.resolveBackoff()
	b.resolveParking()
	b.resolveClient()
	b.resolvePublishing()
	b.resolveDecoding()
	if b.hook.URL == "" {
		b.MaxInFlight = cmp.Or(b.MaxInFlight, streamInFlight)
		b.Routes = nil
		return
	}
	b.MaxInFlight = cmp.Or(b.MaxInFlight, webhookInFlight)
	b.separateStatuses()
	b.Webhook = &b.hook
}

func (b *builder) checkRequired(needed []string) {
	missing := map[string]bool{"brokers": len(b.client.Brokers) == 0, "group": b.Group == "", "topic": len(b.Topics) == 0}
	if b.kafkaConfigAbsent {
		missing["brokers"], missing["group"] = false, false
	}
	for _, s := range sourceSettings() {
		if missing[s.name] && slices.Contains(needed, s.name) {
			b.addProblemAt("subscription "+b.Name, "--%s is required; give the flag, %s or the file's key %q", s.name, s.variable(), s.name)
		}
	}
}

func (b *builder) resolveTopics() {
	switch b.CheckpointTopic {
	case "":
		b.CheckpointTopic = defaultCheckpointTopic(b.Group)
	case checkpointsOff:
		b.CheckpointTopic = ""
	}
	if slices.Contains(b.Topics, b.CheckpointTopic) {
		b.addProblem("topic", "%q is this group's checkpoint topic; read another topic or set --checkpoint-topic", b.CheckpointTopic)
	}
	if slices.Contains(b.Topics, b.DeadLetterTopic) {
		b.addProblem("topic", "%q is also the dead-letter topic, so failed records would go round for ever; use \"sidecar dlq redrive\" to deliver them again",
			b.DeadLetterTopic)
	}
	if b.DeadLetterTopic != "" && b.DeadLetterTopic == b.CheckpointTopic {
		b.addProblem("dead-letter-topic", "%q is also the checkpoint topic; give each its own", b.DeadLetterTopic)
	}
	if len(b.Partitions) > 0 && slices.ContainsFunc(b.Topics, isPattern) {
		b.addProblem("partitions", "fixed partitions need topics by name, not by a pattern")
	}
}

func isPattern(topic string) bool { return strings.HasPrefix(topic, "^") }

// resolveBackoff moves a default out of the way of the bound that was given.
func (b *builder) resolveBackoff() {
	switch {
	case b.BackoffMin <= b.BackoffMax:
	case !b.given("backoff-max"):
		b.BackoffMax = b.BackoffMin
	case !b.given("backoff-min"):
		b.BackoffMin = b.BackoffMax
	default:
		b.addProblem("backoff-min", "%s is longer than the %s of %s", b.BackoffMin, b.BackoffMax, b.originOf("backoff-max"))
	}
}

func (b *builder) reads(topic string) bool { return selects(b.Topics, topic) }

func selects(selectors []string, topic string) bool {
	return slices.ContainsFunc(selectors, func(t string) bool {
		return t == topic || isPattern(t) && regexp.MustCompile(t).MatchString(topic)
	})
}

// checkSubscriptionConflicts checks the subscriptions against each other.
func checkSubscriptionConflicts(builders []*builder) {
	for i, b := range builders {
		for _, earlier := range builders[:i] {
			switch {
			case b.Group == "":
			case b.Group == earlier.Group:
				b.addProblem("group", "the subscriptions %s and %s both use the group %q; give each its own", earlier.Name, b.Name, b.Group)
			case b.CheckpointTopic != "" && b.CheckpointTopic == earlier.CheckpointTopic:
				b.addProblem("checkpoint-topic", "the subscriptions %s and %s both use %q; give each its own", earlier.Name, b.Name, b.CheckpointTopic)
			}
		}
		b.checkWebhookIsUsed(builders)
		b.checkRoutesAreUsed(builders)
		b.checkDecodingIsUsed(builders)
	}
}

// checkWebhookIsUsed refuses a webhook's setting that reaches no webhook, unless
// it only repeats the default.
func (b *builder) checkWebhookIsUsed(all []*builder) {
	for _, s := range webhookSettings() {
		values := b.valuesOf(s)
		if !b.given(s.name) || slices.EqualFunc(values, s.values(s.initial, ""), func(x, y value) bool { return x.text == y.text }) {
			continue
		}
		for _, v := range values {
			uses := func(other *builder) bool {
				return other.Webhook != nil && (other == b && s.shape != shapeTopics ||
					slices.Contains(other.valuesOf(s), v) && (s.shape != shapeTopics || other.reads(v.key)))
			}
			switch {
			case slices.ContainsFunc(all, uses):
			case b.Webhook == nil:
				b.addProblemAt(v.origin, "this is for a webhook, but records would go to the stream; set --webhook too")
			default:
				b.addProblemAt(v.origin, "the topic %q is not read%s", v.key, suggest.Hint("%q", suggest.Nearest(v.key, b.Topics)))
			}
		}
	}
}

func (b *builder) checkProcess() {
	if n := len(b.process.Subscriptions); b.process.Memory < int64(n)*minSubscriptionMemory {
		b.addProblem("memory", "%d bytes is too little; each subscription needs 4MiB, so give at least %dMiB", b.process.Memory, 4*n)
	}
	b.checkListeners()
	b.checkAPIAccess()
}

func (b *builder) checkListeners() {
	names := []string{"grpc-listen", "http-listen", "health-listen"}
	addresses := []string{b.process.GRPCListen, b.process.HTTPListen, b.process.HealthListen}
	for i, address := range addresses {
		if first := slices.Index(addresses, address); first < i && !strings.HasSuffix(address, ":0") {
			b.addProblem(names[i], "%s is also the address of %s; give each listener its own", address, b.originOf(names[first]))
		}
	}
	if api := b.process.API; api.TokenFile != "" || api.ClientCAFile != "" {
		return
	}
	for i, address := range addresses[:2] {
		if !isLocal(address) {
			b.addProblem(names[i], "other machines could read and acknowledge records on %s; "+
				"set --api-token-file or --api-client-ca-file, or listen on 127.0.0.1 or unix:PATH", address)
		}
	}
}

func (b *builder) checkAPIAccess() {
	switch api := b.process.API; {
	case api.CertFile != "" && api.KeyFile == "":
		b.addProblem("api-cert-file", "it needs --api-key-file too")
	case api.KeyFile != "" && api.CertFile == "":
		b.addProblem("api-key-file", "it needs --api-cert-file too")
	case api.ClientCAFile != "" && api.CertFile == "":
		b.addProblem("api-client-ca-file", "mTLS needs --api-cert-file and --api-key-file too")
	}
}

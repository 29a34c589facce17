package config

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
	"github.com/kafkasidecar/kafka-sidecar/internal/pod"
)

const (
	publishTopic  = "publish-topic"
	replyTopic    = "reply-topic"
	encode        = "encode"
	encodeSubject = "encode-subject"
	exactlyOnce   = "exactly-once"

	exactlyOnceInterval = 100 * time.Millisecond
	// A transaction that a dead pod leaves open holds up its partitions' next owner for this long.
	defaultTransactionTimeout = 10 * time.Second
)

// Publishing is what the app may write to Kafka, and how.
type Publishing struct {
	// Topics holds names, and patterns that start with "^". ReplyTopic is among them.
	Topics     []string
	ReplyTopic string
	// Kept says, for each topic that a subscription of the process keeps, what it is for.
	Kept map[string]string

	// EncodeValue and EncodeKey say which parts the app gives as JSON. Subjects replaces
	// names such as "invoices-value".
	EncodeValue, EncodeKey bool
	Subjects               map[string]string

	ExactlyOnce bool
	// TransactionalID and TransactionTimeout go with ExactlyOnce.
	TransactionalID    string
	TransactionTimeout time.Duration
}

// On tells whether the subscription needs a producer for outputs or for transactions.
func (p *Publishing) On() bool { return len(p.Topics) > 0 || p.ExactlyOnce }

// Encodes says whether any part of an output is encoded.
func (p *Publishing) Encodes() bool { return p.EncodeValue || p.EncodeKey }

// Named lists the topics that are allowed by name.
func (p *Publishing) Named() []string { return slices.DeleteFunc(slices.Clone(p.Topics), isPattern) }

// Allows tells whether the app may write to a topic.
func (p *Publishing) Allows(topic string) bool {
	return IsTopicName(topic) && selects(p.Topics, topic) && p.WhyKept(topic) == ""
}

func publishingSettings() []setting {
	return []setting{
		{
			name: publishTopic, argument: "NAME",
			parser: list(func(b *builder, v value) error { return addSelector(&b.Publishing.Topics, v.text) }),
			help:   "A topic that the app may write to. A leading ^ makes it a pattern.",
		},
		{
			name: replyTopic, argument: "NAME",
			parser: scalar(optional(parseTopicName), func(b *builder) *string { return &b.Publishing.ReplyTopic }),
			help:   "Publish the body of a webhook's acknowledging answer here.",
		},
		{
			name: encode, argument: "value|key", parser: list(addEncodedPart).withCompletions("value", "key"),
			help: "A list. The app gives these parts of an output as JSON, and they are written in the latest schema of TOPIC-value or TOPIC-key.",
		},
		{
			name: encodeSubject, argument: "NAME=SUBJECT", parser: pairs(addSubject),
			help: "Use this subject in place of one such as invoices-value.",
		},
		{
			name: exactlyOnce, initial: "false", parser: toggle(func(b *builder) *bool { return &b.Publishing.ExactlyOnce }),
			help: "Write outputs, dead letters, parked copies and the commit in Kafka transactions. --commit-interval then defaults to 100ms.",
		},
	}
}

func addEncodedPart(b *builder, v value) error {
	part, err := suggest.Choose(v.text, []string{"value", "key"})
	b.Publishing.EncodeValue = b.Publishing.EncodeValue || part == "value"
	b.Publishing.EncodeKey = b.Publishing.EncodeKey || part == "key"
	return err
}

var subjectName = regexp.MustCompile(`^(.+)-(value|key)$`)

func addSubject(b *builder, v value) error {
	subject := strings.TrimSpace(v.text)
	if parts := subjectName.FindStringSubmatch(v.key); parts == nil || !IsTopicName(parts[1]) || subject == "" {
		return fmt.Errorf("%q is not a topic with -value or -key and then a subject, as in invoices-value=com.shop.Invoice", v.key+"="+subject)
	}
	if b.Publishing.Subjects == nil {
		b.Publishing.Subjects = map[string]string{}
	}
	b.Publishing.Subjects[v.key] = subject
	return nil
}

// resolvePublishing follows resolveClient.
func (b *builder) resolvePublishing() {
	p := &b.Publishing
	b.resolveReplyTopic()
	if p.Encodes() && len(p.Topics) == 0 {
		b.addProblem(encode, "there is nothing to encode; set --%s or --%s too", publishTopic, replyTopic)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Subjects)) {
		parts := subjectName.FindStringSubmatch(name)
		switch topic, part := parts[1], parts[2]; {
		case part == "value" && !p.EncodeValue, part == "key" && !p.EncodeKey:
			b.warnings = append(b.warnings, fmt.Sprintf("%s: %s has no effect without --%s %s", b.originOf(encodeSubject), name, encode, part))
		case !selects(p.Topics, topic):
			b.warnings = append(b.warnings, fmt.Sprintf("%s: %s has no effect, since --%s does not allow %s", b.originOf(encodeSubject), name, publishTopic, topic))
		}
	}
	if p.ExactlyOnce {
		b.resolveExactlyOnce()
	}
}

func (b *builder) resolveReplyTopic() {
	p := &b.Publishing
	switch {
	case p.ReplyTopic == "":
	case b.hook.URL == "":
		b.addProblem(replyTopic, "this is for a webhook; on the stream, set --%s and call AckAndPublish", publishTopic)
	case b.hook.Format == FormatBatch:
		b.addProblem(replyTopic, "the answer to a batch lists its failures; set --%s and call AckAndPublish, or use another --webhook-format", publishTopic)
	case b.reads(p.ReplyTopic):
		b.addProblem(replyTopic, "%q is also read, so replies would go round for ever; use another topic", p.ReplyTopic)
	case !slices.Contains(p.Topics, p.ReplyTopic):
		p.Topics = append(p.Topics, p.ReplyTopic)
	}
}

func (b *builder) resolveExactlyOnce() {
	if !b.given("commit-interval") {
		b.CommitInterval = exactlyOnceInterval
	}
	// librdkafka waits for a former owner's open transaction only under read_committed.
	if strings.EqualFold(b.Kafka.Properties["isolation.level"], "read_uncommitted") {
		b.Kafka.Properties["isolation.level"] = "read_committed"
		b.warnings = append(b.warnings, b.originOf(exactlyOnce)+": isolation.level=read_uncommitted has no effect, since exactly-once needs read_committed")
	}
	b.Publishing.TransactionTimeout = defaultTransactionTimeout
	if millis, err := strconv.Atoi(b.Kafka.Properties["transaction.timeout.ms"]); err == nil {
		b.Publishing.TransactionTimeout = time.Duration(millis) * time.Millisecond
	}
}

// resolveAcrossSubscriptions sets what publishing needs to know of the whole process.
func resolveAcrossSubscriptions(process *Config, builders []*builder) {
	kept := map[string]string{}
	for _, b := range builders {
		kept[b.CheckpointTopic], kept[b.RetryTopic], kept[b.DeadLetterTopic] = "checkpoints", "parked records", "dead letters"
	}
	delete(kept, "")
	for i, b := range builders {
		p := &process.Subscriptions[i].Publishing
		if !p.On() {
			continue
		}
		p.Kept = kept
		for _, topic := range p.Named() {
			if why := p.WhyKept(topic); why != "" {
				setting := publishTopic
				if topic == p.ReplyTopic {
					setting = replyTopic
				}
				b.addProblem(setting, "the app may not write to %q, since %s; use another topic", topic, why)
			}
		}
		if p.ExactlyOnce {
			p.TransactionalID = transactionalID(b.Subscription, pod.Name(), process.GRPCListen)
		}
	}
}

var ownTopicName = regexp.MustCompile(`\.(checkpoints|retries)(-[0-9a-f]{16})?$`)

// WhyKept says why the app may never write to a topic, and is empty for any other. A
// pattern also passes over what looks like another group's own topic.
func (p *Publishing) WhyKept(topic string) string {
	switch {
	case p.Kept[topic] != "":
		return "the sidecar keeps its " + p.Kept[topic] + " there"
	case strings.HasPrefix(topic, "__"):
		return "its name marks it as internal"
	case ownTopicName.MatchString(topic) && !slices.Contains(p.Topics, topic):
		return "its name is that of a sidecar's own topic, which only --" + publishTopic + " with that name allows"
	}
	return ""
}

// transactionalID starts with the group, so that one ACL on that prefix serves every pod.
// It stays the same over a restart, which then ends the transaction that a crash left open.
// A sidecar of an older release must be fenced too, so these results must never change.
func transactionalID(sub Subscription, podName, listener string) string {
	if len(sub.Partitions) > 0 {
		owned := fmt.Sprint(slices.Sorted(slices.Values(sub.Topics)), sub.Partitions)
		return fmt.Sprintf("%s.partitions-%d-%08x", sub.Group, sub.Partitions[0], crc32.ChecksumIEEE([]byte(owned)))
	}
	// The listener tells the sidecars of one host apart. Where it picks a free port, only the process does.
	if strings.HasSuffix(listener, ":0") {
		listener = strconv.Itoa(os.Getpid())
	}
	own := fmt.Sprintf("%s-%08x", podName, crc32.ChecksumIEEE([]byte(listener)))
	return sub.Group + "." + cmp.Or(sub.Kafka.Properties["group.instance.id"], own)
}

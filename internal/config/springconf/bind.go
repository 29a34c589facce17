package springconf

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

const (
	kafkaPrefix    = "spring.kafka"
	consumerPrefix = kafkaPrefix + ".consumer"
	binderPrefix   = "spring.cloud.stream.kafka.binder"
)

// A binding is the consumer's property that a key of Spring's sets.
type binding struct {
	name string
	// convert, if set, turns Spring's form of the value into Kafka's.
	convert func(string) (string, error)
}

// commonKeys stand under both spring.kafka and spring.kafka.consumer.
var commonKeys = map[string]binding{
	"bootstrap-servers":               {name: "bootstrap.servers"},
	"client-id":                       {name: "client.id"},
	"security.protocol":               {name: "security.protocol"},
	"ssl.protocol":                    {name: "ssl.protocol"},
	"ssl.key-password":                {name: "ssl.key.password"},
	"ssl.key-store-certificate-chain": {name: "ssl.keystore.certificate.chain"},
	"ssl.key-store-key":               {name: "ssl.keystore.key"},
	"ssl.key-store-location":          {"ssl.keystore.location", resourcePath},
	"ssl.key-store-password":          {name: "ssl.keystore.password"},
	"ssl.key-store-type":              {name: "ssl.keystore.type"},
	"ssl.trust-store-certificates":    {name: "ssl.truststore.certificates"},
	"ssl.trust-store-location":        {"ssl.truststore.location", resourcePath},
	"ssl.trust-store-password":        {name: "ssl.truststore.password"},
	"ssl.trust-store-type":            {name: "ssl.truststore.type"},
}

var consumerKeys = map[string]binding{
	"auto-commit-interval": {name: "auto.commit.interval.ms"},
	"auto-offset-reset":    {name: "auto.offset.reset"},
	"enable-auto-commit":   {name: "enable.auto.commit"},
	"fetch-max-wait":       {"fetch.max.wait.ms", milliseconds},
	"fetch-min-size":       {"fetch.min.bytes", byteCount},
	"group-id":             {name: "group.id"},
	"heartbeat-interval":   {"heartbeat.interval.ms", milliseconds},
	"isolation-level":      {name: "isolation.level"},
	"key-deserializer":     {name: "key.deserializer"},
	"max-poll-interval":    {"max.poll.interval.ms", milliseconds},
	"max-poll-records":     {name: "max.poll.records"},
	"value-deserializer":   {name: "value.deserializer"},
}

// isBoundName is true of Kafka's own name for one of Spring's keys, such as group.id.
func isBoundName(name string) bool {
	bindings := slices.AppendSeq(slices.Collect(maps.Values(commonKeys)), maps.Values(consumerKeys))
	return slices.ContainsFunc(bindings, func(b binding) bool { return strings.EqualFold(b.name, name) })
}

// bind finds the properties. A later step beats an earlier one, as in Spring.
func (r *reader) bind() {
	values := slices.DeleteFunc(r.values.inOrder(), func(v value) bool { return r.values.get(v.key).key != v.key })
	b := &binder{reader: r, all: values, found: map[string]source{}, beaten: map[string]bool{}}
	b.bindKeys(kafkaPrefix, commonKeys)
	b.bindMap(kafkaPrefix + ".properties")
	b.bindKeys(consumerPrefix, commonKeys)
	b.bindKeys(consumerPrefix, consumerKeys)
	b.bindMap(consumerPrefix + ".properties")
	b.bindKeys(binderPrefix, map[string]binding{"brokers": {name: "bootstrap.servers"}})
	b.bindMap(binderPrefix + ".configuration")
	b.bindMap(binderPrefix + ".consumer-properties")
	b.bindBundle()

	// A value that another beats is never looked at, so its placeholders may be unset.
	for _, s := range slices.SortedFunc(maps.Values(b.found), func(a, b source) int {
		return cmp.Or(a.order-b.order, strings.Compare(a.name, b.name))
	}) {
		r.Properties = append(r.Properties, b.property(s))
	}
	b.bindJAAS()
	// YAML's aliases put what is written once under several keys.
	taken := map[[2]string]bool{}
	for _, v := range values {
		if v.place != "" && r.isUsed(v.key) {
			taken[[2]string{v.place, v.text}] = true
		}
	}
	for _, v := range values {
		if !r.isUsed(v.key) && !b.beaten[v.key] && !taken[[2]string{v.place, v.text}] {
			r.reportUnused(v)
		}
	}
}

// A source is a value with the property that it sets.
type source struct {
	value
	binding
}

type binder struct {
	*reader
	all []value
	// found is by the property's name, and beaten holds the keys that were replaced in it.
	found  map[string]source
	beaten map[string]bool
}

func (b *binder) add(v value, to binding) {
	if former, ok := b.found[to.name]; ok {
		b.beaten[former.key] = true
	}
	b.found[to.name] = source{v, to}
}

// bindKeys passes over an empty value, which sets nothing in Spring either.
func (b *binder) bindKeys(prefix string, keys map[string]binding) {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if v := b.values.get(prefix + "." + key); v.text != "" || v.err != nil {
			b.add(v, keys[key])
		}
	}
}

// bindMap takes the keys below a prefix as Kafka's own names.
func (b *binder) bindMap(prefix string) {
	for _, v := range b.all {
		if name, ok := cutPrefix(v.key, prefix); ok {
			b.add(v, binding{name: strings.ToLower(name)})
		}
	}
}

// unfilled matches a Maven token within a value, and a placeholder that a variable brought.
// A password may look so, but a group does not.
var unfilled = regexp.MustCompile(`@[\w.-]+@|\$\{.*\}`)

func (b *binder) property(s source) Property {
	text, err := b.text(s.value)
	if part := unfilled.FindString(text); s.name == "group.id" && part != "" {
		err = fmt.Errorf("%s is not filled in; write the group's whole name, as Kafka lists it", part)
	}
	if err == nil && s.convert != nil && text != "" {
		text, err = s.convert(strings.TrimSpace(text))
	}
	return Property{Name: s.name, Value: text, Origin: s.origin(), Err: err}
}

var (
	securityName = regexp.MustCompile(`(securityprotocol|saslmechanisms?|sasljaasconfig|saslusername|saslpassword)$`)
	securityWord = regexp.MustCompile(`(?i)[._](ssl|tls|sasl|jaas|secur)|(trust|key)[-_.]?store|(password|user-?name|secret|api-?key)$`)
)

// isSecurity says whether a value seems to be about Kafka's TLS or login, whatever reads it.
func (v value) isSecurity() bool {
	key := letters(v.key)
	if slices.Contains([]string{"", "false", "plaintext"}, strings.ToLower(v.text)) || strings.HasPrefix(key, "logging") {
		return false
	}
	return securityName.MatchString(key) || strings.Contains(key, "kafka") && securityWord.MatchString(v.key)
}

// otherSources are the keys that give Spring settings from elsewhere.
var otherSources = []string{
	"spring.config.import", "spring.config.location", "spring.config.additional-location", "spring.config.name", "spring.application.json",
}

var bindingGroup = regexp.MustCompile(`^springcloudstream(bindings.+|default)group$`)

// reportUnused names what is about Kafka but gave no property. The app's other keys are its own.
func (r *reader) reportUnused(v value) {
	rest, underKafka := cutPrefix(v.key, kafkaPrefix)
	why := "Spring does not give it to the consumer; if the app does, set it under spring.kafka.properties too"
	if underKafka {
		why = whyUnused(rest)
	}
	switch {
	case v.isSecurity():
		r.Unapplied = append(r.Unapplied, Unapplied{v.place, v.key, why})
	case v.text == "":
	case underKafka:
		r.warn(v.origin(), "has no effect: %s", why)
	case bindingGroup.MatchString(letters(v.key)) && slices.ContainsFunc(r.Properties, func(p Property) bool { return p.Name == "group.id" }):
		r.warn(v.origin(), "is not read, and the file sets another key for the group; if this is the consumer to replace, give its group with --group")
	case slices.ContainsFunc(otherSources, func(key string) bool { return letters(key) == letters(v.key) }):
		r.warn(v.origin(), "is not followed; if what it names has Kafka settings, give them as variables or with -X")
	}
}

func whyUnused(key string) string {
	switch section, _, _ := strings.Cut(strings.ToLower(key), "."); section {
	case "producer", "admin", "streams", "template":
		return fmt.Sprintf("it is for Spring's %s, and the sidecar takes the consumer's settings", section)
	case "listener":
		return "the sidecar delivers the records; see --ordering, --max-in-flight and --ack-deadline"
	case "retry":
		return "the sidecar retries by itself; see --max-attempts and --retry-delays"
	case "jaas":
		return "spring.kafka.jaas counts only if it is enabled and sasl.jaas.config is not set"
	}
	var known []string
	for name := range commonKeys {
		known = append(known, name, "consumer."+name)
	}
	for name := range consumerKeys {
		known = append(known, "consumer."+name)
	}
	slices.Sort(known)
	hint := suggest.Hint(kafkaPrefix+".%s", suggest.Nearest(key, known))
	return "Spring has no such key" + cmp.Or(hint, "; Kafka's own names go under spring.kafka.properties")
}

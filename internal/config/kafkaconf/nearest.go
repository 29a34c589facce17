package kafkaconf

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

// homonyms are the names that both clients have, for different things.
var homonyms = map[string]struct{ name, meaning string }{
	"request.timeout.ms":  {"socket.timeout.ms", "how long to wait for a broker's answer"},
	"metadata.max.age.ms": {refreshInterval, "how often metadata is refreshed"},
}

const (
	refreshInterval = "topic.metadata.refresh.interval.ms"
	pollInterval    = "max.poll.interval.ms"
	cipherSuites    = "ssl.cipher.suites"
)

// ranges are librdkafka's, for the properties of which Java takes more.
var ranges = map[string]struct{ least, most int64 }{
	"batch.size":                {1, math.MaxInt32},
	"connections.max.idle.ms":   {0, math.MaxInt32},
	"fetch.max.bytes":           {1000, math.MaxInt32 - 512},
	"fetch.min.bytes":           {1, 100_000_000},
	"fetch.wait.max.ms":         {0, 300_000},
	"heartbeat.interval.ms":     {1, 3_600_000},
	"linger.ms":                 {0, 900_000},
	maxInFlight:                 {1, 1_000_000},
	"max.partition.fetch.bytes": {1, 1_000_000_000},
	pollInterval:                {1, 86_400_000},
	"message.max.bytes":         {1000, 1_000_000_000},
	"metadata.recovery.rebootstrap.trigger.ms": {0, math.MaxInt32},
	"reconnect.backoff.max.ms":                 {0, 3_600_000},
	"reconnect.backoff.ms":                     {0, 3_600_000},
	"retry.backoff.max.ms":                     {1, 300_000},
	"retry.backoff.ms":                         {1, 300_000},
	"session.timeout.ms":                       {1, 3_600_000},
	"socket.connection.setup.timeout.ms":       {1000, math.MaxInt32},
	"socket.receive.buffer.bytes":              {0, 100_000_000},
	"socket.send.buffer.bytes":                 {0, 100_000_000},
	"socket.timeout.ms":                        {10, 300_000},
	"transaction.timeout.ms":                   {1000, math.MaxInt32},

	"sasl.oauthbearer.assertion.claim.exp.seconds": {1, math.MaxInt32},
}

// nearest returns the property of librdkafka's that comes nearest to what the entry
// means to Java, and warns where the two differ.
func (f *File) nearest(e Entry) Entry {
	found := Entry{cmp.Or(javaNames[e.Name], e.Name), e.Value, e.Origin}
	if other, ok := homonyms[e.Name]; ok && !f.librdkafka && e.Value != "" {
		found.Name = other.name
		f.warn(e, fmt.Sprintf("is read as Java means it, %s, and so becomes %s; give it with -X for librdkafka's meaning", other.meaning, other.name))
	}
	limits, limited := ranges[found.Name]
	if found.Name == refreshInterval && e.Name != refreshInterval {
		// To librdkafka 0 means never, and it forgets metadata after three intervals.
		limits.least, limits.most, limited = 1000, 3_600_000, true
	}
	if n, err := strconv.ParseInt(e.Value, 10, 64); limited && err == nil && (n < limits.least || n > limits.most) {
		found.Value = strconv.FormatInt(min(max(n, limits.least), limits.most), 10)
		f.warn(e, fmt.Sprintf("%s is used in place of %d, as the nearest that librdkafka takes%s", found.Value, n, remarks[found.Name]))
	}
	switch {
	case e.Name == "client.dns.lookup" && strings.EqualFold(e.Value, "default"):
		found.Value = "use_all_dns_ips"
		f.warn(e, "use_all_dns_ips is used, since librdkafka always tries each address of a name")
	case e.Name == cipherSuites && javaCipher.MatchString(e.Value):
		found.Value = f.translateCiphers(e)
	case e.Name == assignors && strings.Contains(e.Value, "."):
		if _, _, err := translateAssignors(e.Value); err != nil {
			found.Value = cooperativeSticky
			f.warn(e, "cooperative-sticky is used, since librdkafka has none of these; stop the Java consumers first, as they cannot share a group with it")
		}
	}
	return found
}

var remarks = map[string]string{
	"connections.max.idle.ms": "; to librdkafka 0 means never",
	pollInterval:              "; how long the app has for a record is --ack-deadline",
}

var (
	javaCipher = regexp.MustCompile(`^(TLS|SSL)_[\w\s,]+$`)
	// toOpenSSL turns the standard name of a TLS 1.2 suite into OpenSSL's.
	toOpenSSL = strings.NewReplacer("TLS_RSA_WITH_", "", "TLS_", "", "_WITH_", "-", "AES_", "AES", "_CBC_", "-", "POLY1305_SHA256", "POLY1305", "_", "-")
)

// translateCiphers keeps the suites of TLS 1.2, since librdkafka cannot choose those of 1.3.
func (f *File) translateCiphers(e Entry) string {
	var kept []string
	for _, suite := range strings.Fields(strings.ReplaceAll(e.Value, ",", " ")) {
		if strings.Contains(suite, "_WITH_") {
			kept = append(kept, toOpenSSL.Replace(suite))
		}
	}
	if len(kept) == 0 {
		f.ignore(e, "librdkafka cannot choose among the suites of TLS 1.3, nor rule out TLS 1.2; restrict them on the broker")
	} else {
		f.warn(e, "limits only TLS 1.2; with TLS 1.3, any of OpenSSL's suites may be used")
	}
	return strings.Join(kept, ":")
}

// reconcile moves the file's values that Java takes side by side, and librdkafka does not.
func (b *builder) reconcile() {
	number := func(name string, initial int) int {
		if n, err := strconv.Atoi(b.Properties[name]); err == nil {
			return n
		}
		return initial
	}
	raise := func(name string, initial, least int, blamed, why string) {
		if b.fromFile[blamed] && (b.fromFile[name] || !b.has(name)) && number(name, initial) < least {
			b.Properties[name] = strconv.Itoa(least)
			b.warn(blamed, fmt.Sprintf("%s=%d is used, since librdkafka wants %s", name, least, why))
		}
	}
	raise("reconnect.backoff.max.ms", 10_000, number("reconnect.backoff.ms", 100),
		b.firstFromFile("reconnect.backoff.max.ms", "reconnect.backoff.ms"), "the longest wait to be no shorter than the first")
	// Otherwise the session is shortened to fit, and brokers refuse one under 6 s.
	raise(pollInterval, 300_000, number("session.timeout.ms", 6000), b.firstFromFile(pollInterval, "session.timeout.ms"), "it to last a session")
}

func (b *builder) firstFromFile(first, second string) string {
	if b.fromFile[first] {
		return first
	}
	return second
}

// dropUnused leaves out a login or certificates that the protocol of a Java file does not
// use, as Java does. Where the file names no protocol they are refused, since it may be forgotten.
func (b *builder) dropUnused() {
	if !b.java || !b.fromFile[Protocol] || !b.has(Protocol) {
		return
	}
	protocol := b.Properties[Protocol]
	for _, name := range b.namesFromFile() {
		isLogin := strings.HasPrefix(name, "sasl.") || strings.HasPrefix(name, "https.") || name == unsecuredJWT
		if isLogin && !strings.HasPrefix(protocol, "sasl") || strings.HasPrefix(name, "ssl.") && !strings.HasSuffix(protocol, "ssl") {
			b.drop(name, "security.protocol is "+strings.ToUpper(protocol))
		}
	}
}

var securityName = regexp.MustCompile(`(^|[._-])(ssl|tls|sasl|jaas|security)([._-]|$)|(key|trust)[._-]?store`)

// excuseUnknown lets a Java file hold a name that nothing knows, as Java does, unless
// it may be about security.
func (b *builder) excuseUnknown(name string) bool {
	nearest := suggest.Nearest(name, slices.Concat(knownNames(), []string{jaasConfig, truststore, truststorePassword}))
	if !b.java || !b.fromFile[name] || securityName.MatchString(name) || securityName.MatchString(nearest) && suggest.Distance(name, nearest) <= 3 {
		return false
	}
	b.drop(name, "librdkafka has no such property"+suggest.Hint("%s", nearest))
	return true
}

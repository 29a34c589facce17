package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/certs"
)

// javaOnly makes a file Java's, and gives no warning.
const javaOnly = "max.poll.records=500\n"

// wantWarnings wants these warnings and no others, in any order.
func wantWarnings(t *testing.T, cfg *Config, want ...string) {
	t.Helper()
	for _, text := range want {
		if !slices.ContainsFunc(cfg.Warnings, func(warning string) bool { return strings.Contains(warning, text) }) {
			t.Errorf("want %q, got %q", text, cfg.Warnings)
		}
	}
	if len(cfg.Warnings) != len(want) {
		t.Errorf("want %d warnings, got %q", len(want), cfg.Warnings)
	}
}

func TestJavasValuesBecomeTheNearestWithAWarning(t *testing.T) {
	for line, want := range map[string]string{
		"max.poll.interval.ms=2147483647":        "max.poll.interval.ms=86400000",
		"max.poll.interval.ms=1000":              "max.poll.interval.ms=6000",
		"connections.max.idle.ms=-1":             "connections.max.idle.ms=0",
		"connections.max.idle.ms=9999999999":     "connections.max.idle.ms=2147483647",
		"fetch.min.bytes=0":                      "fetch.min.bytes=1",
		"fetch.max.bytes=2147483647":             "fetch.max.bytes=2147483135",
		"fetch.max.bytes=0":                      "fetch.max.bytes=1000",
		"fetch.max.wait.ms=600000":               "fetch.wait.max.ms=300000",
		"max.partition.fetch.bytes=2147483647":   "max.partition.fetch.bytes=1000000000",
		"request.timeout.ms=40000":               "socket.timeout.ms=40000",
		"metadata.max.age.ms=180000":             "topic.metadata.refresh.interval.ms=180000",
		"retry.backoff.ms=0":                     "retry.backoff.ms=1",
		"reconnect.backoff.ms=20000":             "reconnect.backoff.max.ms=20000",
		"socket.connection.setup.timeout.ms=500": "socket.connection.setup.timeout.ms=1000",
		"client.dns.lookup=default":              "client.dns.lookup=use_all_dns_ips",

		"partition.assignment.strategy=org.apache.kafka.clients.consumer.StickyAssignor": "partition.assignment.strategy=cooperative-sticky",
		"security.protocol=SSL\nssl.cipher.suites=TLS_AES_128_GCM_SHA256":                "ssl.cipher.suites=",
		"security.protocol=SSL\nssl.cipher.suites=TLS_AES_128_GCM_SHA256, TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384," +
			"TLS_RSA_WITH_AES_128_CBC_SHA,TLS_DHE_RSA_WITH_CHACHA20_POLY1305_SHA256": "ssl.cipher.suites=ECDHE-RSA-AES256-GCM-SHA384:AES128-SHA:DHE-RSA-CHACHA20-POLY1305",
	} {
		cfg := load(t, withProperties(t, line))
		name, value, _ := strings.Cut(want, "=")
		got := properties(t, cfg)
		same(t, []string{name, got[name], got["request.timeout.ms"], got["metadata.max.age.ms"]}, []string{name, value, "", ""})
		wantWarnings(t, cfg, "c.properties:")
	}
	same(t, properties(t, load(t, withProperties(t, "metadata.max.age.ms=0")))["topic.metadata.refresh.interval.ms"], "1000")
}

func TestLibrdkafkasMeaningStaysInItsOwnFileAndInFlags(t *testing.T) {
	cfg := load(t, withProperties(t, "socket.keepalive.enable=true\nrequest.timeout.ms=40000")+" -X metadata.max.age.ms=1")
	same(t, properties(t, cfg), map[string]string{"socket.keepalive.enable": "true", "request.timeout.ms": "40000", "metadata.max.age.ms": "1"})
	wantWarnings(t, cfg)
}

// The names are those of ConsumerConfig in Kafka 4.4, but for the credentials and
// classes that other tests give.
func TestEveryPropertyOfJavasConsumerIsTaken(t *testing.T) {
	const (
		numbers = `auto.commit.interval.ms bootstrap.resolve.timeout.ms connections.max.idle.ms default.api.timeout.ms fetch.max.bytes
			fetch.max.wait.ms fetch.min.bytes heartbeat.interval.ms max.partition.fetch.bytes metadata.max.age.ms
			metadata.recovery.rebootstrap.trigger.ms metrics.num.samples metrics.sample.window.ms receive.buffer.bytes
			reconnect.backoff.max.ms reconnect.backoff.ms request.timeout.ms retry.backoff.max.ms retry.backoff.ms
			sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms
			sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.jwks.endpoint.refresh.ms send.buffer.bytes session.timeout.ms
			socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms`
		switches = `allow.auto.create.topics check.crcs enable.auto.commit enable.metrics.push exclude.internal.topics
			internal.throw.on.fetch.stable.offset.unsupported metadata.cluster.check.enable sasl.oauthbearer.allow.unverified.audience
			sasl.oauthbearer.allow.unverified.issuer sasl.oauthbearer.assertion.claim.jti.include sasl.oauthbearer.header.urlencode`
		words = `client.id client.rack config.providers group.instance.id group.remote.assignor interceptor.classes key.deserializer
			metric.reporters metrics.recording.level sasl.kerberos.kinit.cmd sasl.kerberos.service.name sasl.kerberos.ticket.renew.jitter
			sasl.login.refresh.window.factor sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.iss
			sasl.oauthbearer.assertion.claim.sub sasl.oauthbearer.assertion.template.file sasl.oauthbearer.expected.audience
			sasl.oauthbearer.jwt.validator.class sasl.oauthbearer.scope sasl.oauthbearer.scope.claim.name sasl.oauthbearer.sub.claim.name
			security.providers share.acknowledgement.mode share.acquire.mode ssl.enabled.protocols ssl.keymanager.algorithm ssl.protocol
			ssl.provider ssl.secure.random.implementation ssl.trustmanager.algorithm value.deserializer`
		others = `security.protocol=SASL_SSL
sasl.mechanism=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="p";
sasl.kerberos.min.time.before.relogin=60000
sasl.oauthbearer.assertion.algorithm=RS256
sasl.oauthbearer.jwt.retriever.class=org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever
ssl.engine.factory.class=org.apache.kafka.common.security.ssl.DefaultSslEngineFactory
ssl.endpoint.identification.algorithm=HTTPS
auto.offset.reset=by_duration:P1DT2H
client.dns.lookup=resolve_canonical_bootstrap_servers_only
group.protocol=CLASSIC
isolation.level=read_uncommitted
metadata.recovery.strategy=REBOOTSTRAP
max.poll.interval.ms=2147483647
max.poll.records=2147483647
`
	)
	for number, on := range map[string]string{"0": "false", "2147483647": "TRUE"} {
		text := others
		for names, value := range map[string]string{numbers: number, switches: on, words: "x"} {
			text += strings.Join(strings.Fields(names), "="+value+"\n") + "=" + value + "\n"
		}
		if all := strings.Join(load(t, withProperties(t, text)).Warnings, "\n"); strings.Contains(all, "no such property") {
			t.Error(all)
		}
	}
}

func TestWhatJavaIgnoresIsAWarning(t *testing.T) {
	cfg := load(t, withProperties(t, `security.protocol=SASL_PLAINTEXT
sasl.mechanism=PLAIN
sasl.jaas.config=a.PlainLoginModule required debug=true username="u" password="p";
ssl.truststore.location=/absent
sesion.timeout.ms=1
topic.name=refunds
inputTopic=refunds
`))
	same(t, properties(t, cfg), map[string]string{"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": "u", "sasl.password": "p"})
	wantWarnings(t, cfg, ":5: sasl.jaas.config: the option debug has no effect", ":6: ssl.truststore.location: has no effect: security.protocol is SASL_PLAINTEXT",
		"the nearest is session.timeout.ms", ":8: topic.name: has no effect", ":9: inputtopic: has no effect")
}

func TestNoBreakSpacesPartAJAASEntry(t *testing.T) {
	cfg := load(t, withProperties(t, "sasl.jaas.config=a.PlainLoginModule\u00a0required\u00a0username=u\u00a0password=\"a\u00a0b\";")+
		" -X security.protocol=sasl_ssl -X sasl.mechanism=PLAIN")
	got := properties(t, cfg)
	same(t, []string{got["sasl.username"], got["sasl.password"]}, []string{"u", "a\u00a0b"})
}

func TestJavasSecuritySettingsAreNeverDropped(t *testing.T) {
	const jaas = `sasl.jaas.config=a.ScramLoginModule required username="u" `
	for text, want := range map[string]string{
		"securty.protocol=SSL":                     "the nearest is security.protocol",
		"kafka.security.protocol=SSL":              "no such property",
		"ssl.trustore.location=x":                  "no such property",
		"ssl.keystore.type=PKCS11":                 "is no file",
		"ssl.engine.factory.class=our.Own":         "ssl.truststore.location",
		jaas + `password="hunter2";`:               "would not be used",
		jaas + `password=“hunter2”;`:               "typographic quotes",
		jaas + `password="hunter2" tokenauth=true`: "the option tokenauth",
	} {
		refused(t, withProperties(t, javaOnly+text), want)
	}
}

func TestTheOptionsOfAnOAuthLogin(t *testing.T) {
	const login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.jaas.config=a.OAuthBearerLoginModule required "
	ca := certs.NewCA(t)
	cfg := load(t, withProperties(t, login+`oauth.client.id=i oauth.client.secret=s oauth.token.endpoint.uri="https://127.0.0.1:1" oauth.read.timeout.seconds=5 `+
		`oauth.ssl.truststore.password=t oauth.ssl.truststore.location="`+write(t, "t.p12", ca.TrustStore("t"))+`";`))
	same(t, properties(t, cfg)["https.ca.pem"], ca.CertPEM)
	wantWarnings(t, cfg, "oauth.read.timeout.seconds has no effect")
	same(t, properties(t, load(t, withProperties(t, login+`unsecuredLoginStringClaim_sub="ann";`)))["sasl.oauthbearer.config"], "principal=ann")
}

func TestKafkasOwnConfigProviders(t *testing.T) {
	const providers = `config.providers=f,dir,e
config.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
security.protocol=SASL_SSL
sasl.mechanism=PLAIN
`
	password := write(t, "password", "a\"${B}\n")
	cfg := load(t, withProperties(t, providers+"client.id=${e:A}-${A}\nsasl.jaas.config=a.PlainLoginModule required "+
		`username="${f:`+write(t, "login", "user = ann\n")+`:user}" password="${dir:`+filepath.Dir(password)+`:password}";`), "A=a")
	got := properties(t, cfg)
	same(t, []string{got["client.id"], got["sasl.username"], got["sasl.password"]}, []string{"a-a", "ann", `a"${B}`})

	whole := load(t, withProperties(t, providers+"sasl.jaas.config=${e:JAAS}"), `JAAS=a.PlainLoginModule required username="u" password="${p}";`)
	same(t, properties(t, whole)["sasl.password"], "${p}")
	refused(t, withProperties(t, providers+"ssl.key.password=${dir:/absent:key}"), `ssl.key.password: cannot read "/absent/key"`)
}

func TestALaterLatestUndoesAnEarlierEarliest(t *testing.T) {
	cfg := load(t, minimal+"--kafka-config "+write(t, "a.properties", "auto.offset.reset=earliest\nauto.offset.reset=latest"))
	same(t, cfg.Subscriptions[0].Start.Kind, StartNone)
}

func TestASpaceAfterABackslashDoesNotEndAJAASEntry(t *testing.T) {
	const text = `security.protocol=SASL_SSL
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
oauth.client.id="shop" \
oauth.client.secret="a;b" \
oauth.token.endpoint.uri="https://login.example/token";\
sasl.mechanism=OAUTHBEARER`
	got := properties(t, load(t, withProperties(t, strings.ReplaceAll(text, "\\\n", "\\ \n"))))
	same(t, []string{got["sasl.oauthbearer.client.id"], got["sasl.oauthbearer.client.secret"]}, []string{"shop", "a;b"})
}

package config

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/certs"
)

const plainLogin = "-X security.protocol=sasl_ssl -X sasl.mechanism=PLAIN -X sasl.username=u "

func withProperties(t *testing.T, text string) string {
	return "--topic t --kafka-config " + write(t, "c.properties", "bootstrap.servers=b-1.x.kafka.eu-west-1.amazonaws.com\ngroup.id=g\n"+text)
}

// properties returns what a client would be made from, less the brokers.
func properties(t *testing.T, cfg *Config) map[string]string {
	t.Helper()
	read, err := cfg.Subscriptions[0].Kafka.Read()
	must(t, err)
	delete(read, "bootstrap.servers")
	return read
}

func TestAJavaConsumersFile(t *testing.T) {
	cfg := load(t, withProperties(t, strings.ReplaceAll(`! a comment
security.protocol = SASL_SSL  
sasl.mechanism: scram-sha-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username='${env:NAME}' \
    password="a #b$ \\"c\\" \\\\d;\u00e9";
key.deserializer org.apache.kafka.common.serialization.StringDeserializer
max.poll.records=50
fetch.max.wait.ms=250
receive.buffer.bytes=-1
enable.auto.commit=false
auto.offset.reset=latest
ssl.endpoint.identification.algorithm=
partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor, \
    org.apache.kafka.clients.consumer.CooperativeStickyAssignor
`, "\n", "\r\n")), `NAME=u"\n`)
	same(t, properties(t, cfg), map[string]string{
		"security.protocol": "sasl_ssl", "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": `u"\n`, "sasl.password": `a #b$ "c" \d;é`,
		"fetch.wait.max.ms": "250", "ssl.endpoint.identification.algorithm": "none", "partition.assignment.strategy": "range",
	})
	same(t, []any{cfg.Subscriptions[0].MaxBatch, cfg.Subscriptions[0].Start.Kind, len(cfg.Warnings)}, []any{50, StartNone, 3})
	for i, want := range []string{":9: key.deserializer: has no effect", ":14: auto.offset.reset: has no effect: latest is never", "only range is used"} {
		if i >= len(cfg.Warnings) || !strings.Contains(cfg.Warnings[i], want) {
			t.Errorf("want %q, got %q", want, cfg.Warnings)
		}
	}
}

func TestALibrdkafkaFileHasNoEscapes(t *testing.T) {
	cfg := load(t, withProperties(t, `security.protocol=sasl_plaintext
sasl.mechanisms=PLAIN
sasl.username=DOMAIN\name
sasl.password="a #b=$c\
client.id=x\ty
auto.offset.reset=smallest
session.timeout.ms=45000
`)+" -X group.protocol=Consumer")
	same(t, properties(t, cfg), map[string]string{
		"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": `DOMAIN\name`, "sasl.password": `"a #b=$c\`,
		"client.id": `x\ty`, "group.protocol": "consumer",
	})
	same(t, cfg.Subscriptions[0].Start.Kind, StartEarliest)
}

func TestQuotesAroundAGroupAreKeptWithAWarning(t *testing.T) {
	cfg := load(t, withProperties(t, `group.id="g"`))
	same(t, []any{cfg.Subscriptions[0].Group, len(cfg.Warnings)}, []any{`"g"`, 1})
}

func TestJavaTokenLogins(t *testing.T) {
	msk := load(t, withProperties(t, `security.protocol=SASL_SSL
sasl.mechanism=AWS_MSK_IAM
sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler`)).Subscriptions[0].Kafka
	same(t, []string{msk.MSKRegion, msk.Properties["sasl.mechanism"]}, []string{"eu-west-1", "OAUTHBEARER"})

	token := write(t, "token", "x")
	same(t, load(t, withProperties(t, "security.protocol=SASL_SSL\nsasl.oauthbearer.token.endpoint.url=file://"+token)).Subscriptions[0].Kafka.TokenFile, token)

	var requests atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer issuer.Close()
	same(t, properties(t, load(t, withProperties(t, `security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.token.endpoint.url=`+issuer.URL+`
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId="i" clientSecret="s" extension_pool="p";`))),
		map[string]string{
			"security.protocol": "sasl_ssl", "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc",
			"sasl.oauthbearer.token.endpoint.url": issuer.URL, "sasl.oauthbearer.client.id": "i", "sasl.oauthbearer.client.secret": "s",
			"sasl.oauthbearer.extensions": "pool=p",
		})
	same(t, requests.Load(), 0)
}

func TestEveryFormOfTLSMaterialReadsTheSame(t *testing.T) {
	ca := certs.NewCA(t)
	client := ca.Issue("client")
	inline := func(pem string) string { return strings.ReplaceAll(strings.TrimSpace(pem), "\n", " \\\n  ") }
	for _, text := range []string{
		"ssl.ca.location=" + write(t, "ca", "\uFEFFsubject=x\r\n"+strings.ReplaceAll(ca.CertPEM, "\n", "\r\n")) +
			"\nssl.certificate.location=" + write(t, "crt", client.CertPEM) + "\nssl.key.location=" + write(t, "key", client.KeyPEM),
		"ssl.truststore.location=" + write(t, "ca", ca.CertPEM) + "\nssl.keystore.location=" + write(t, "both", client.KeyPEM+client.CertPEM),
		"ssl.truststore.location=" + write(t, "t.jks", ca.TrustStore("t")) + "\nssl.truststore.password=t\nssl.truststore.type=JKS" +
			"\nssl.keystore.location=" + write(t, "k.p12", client.KeyStore("k")) + "\nssl.keystore.password=k",
		"ssl.truststore.certificates=" + inline(ca.CertPEM) + "\nssl.keystore.certificate.chain=" + inline(client.CertPEM) +
			"\nssl.keystore.key=" + inline(client.KeyPEM),
	} {
		same(t, properties(t, load(t, withProperties(t, "security.protocol=SSL\n"+text))), map[string]string{
			"security.protocol": "ssl", "ssl.ca.pem": ca.CertPEM, "ssl.certificate.pem": client.CertPEM, "ssl.key.pem": client.KeyPEM,
		})
	}
}

func TestSecretFiles(t *testing.T) {
	for _, saved := range []string{`a #$"b'`, "a #$\"b'\n", "\uFEFFa #$\"b'\r\n  \r\n"} {
		cfg := load(t, minimal+plainLogin+"-X sasl.password=weaker --sasl-password-file "+write(t, "p", saved))
		same(t, properties(t, cfg)["sasl.password"], `a #$"b'`)
	}
	if cfg := load(t, minimal+plainLogin+"--sasl-password-file "+write(t, "p", "a \n")); len(cfg.Warnings) != 1 {
		t.Errorf("want a warning of the space, got %q", cfg.Warnings)
	}
}

func TestBadKafkaFlags(t *testing.T) {
	ca := certs.NewCA(t)
	const tls = "-X security.protocol=ssl -X "
	cases := map[string]string{
		"-X enable.auto.commit=true":       "--commit-interval",
		"-X topic.auto.commit.enable=true": "--commit-interval",
		"-X enable.auto.offset.store=true": "--commit-interval",
		"-X group.id=x":                    "use --group",
		"-X metadata.broker.list=x":        "use --brokers",
		"-X auto.offset.reset=earliest":    "--start",
		"-X queued.min.messages=1":         "--memory",
		"-X fetch.error.backoff.ms=1":      "--memory",
		"-X fetch.queue.backoff.ms=1":      "--memory",
		"-X enable.partition.eof=false":    "cannot be set",
		"-X statistics.interval.ms=1":      "/metrics",
		"-X go.events.channel.enable=true": "cannot be set",
		"-X acks=1":                        "all replicas",
		"-X sasl.pasword=hunter2":          "the nearest is sasl.password",
		"-X sasl.jaas.config=hunter2":      "--kafka-config",
		"-X session.timeout.ms=30s":        "digits only",
		"-X fetch.min.bytes=0 -X a.b=1":    "outside allowed range",
		"-X isolation.level=read_commit":   `the nearest is "read_committed"`,
		"-X client.id=a,client.rack=b":     "its own -X",

		"-X group.protocol=consumer -X session.timeout.ms=9000":  "not supported for",
		"-X partition.assignment.strategy=sticky":                "no assignor",
		"-X security.protocol=sasl_ssl":                          "sasl.mechanism: is missing",
		"-X security.protocol=sasl_ssl -X sasl.mechanism=gssapi": "no Kerberos",
		"-X security.protocol=plaintext --brokers SSL://c":       "make them agree",
		"-X sasl.password=hunter2":                               "would not be used",
		"-X ssl.ca.location=x":                                   "would not use TLS",
		"--kafka-secret-file client.rack=" + manualPath:          "use -X",

		plainLogin: "needs a password",
		plainLogin + "--aws-msk-region eu-west-1":                          "needs OAUTHBEARER",
		plainLogin + "-X sasl.mechanism=OAUTHBEARER":                       "needs tokens",
		plainLogin + "--sasl-password-file " + write(t, "p", "\n"):         "is empty",
		plainLogin + "--sasl-password-file " + write(t, "p", "a\nhunter2"): "several lines",
	}
	maps.Copy(cases, map[string]string{
		tls + "ssl.ca.location=absent":                                                                    `cannot read "absent"`,
		tls + "ssl.ca.location=" + write(t, "ca", ca.CertPEM+ca.CertPEM[:99]):                             "cut short",
		tls + "ssl.certificate.location=" + write(t, "c", ca.CertPEM):                                     "no private key",
		tls + "ssl.keystore.location=" + write(t, "k", "\xce\xce\xce\xce"):                                "keytool -importkeystore",
		tls + "ssl.keystore.password=hunter2 -X ssl.keystore.location=" + write(t, "k", ca.KeyStore("k")): "password is wrong",
		tls + "ssl.keystore.location=" + write(t, "k", ca.CertPEM+ca.Issue("x").KeyPEM):                   "does not belong",
	})
	for args, want := range cases {
		refused(t, minimal+args, want)
	}
	load(t, minimal+"-X enable.auto.commit=false -X fetch.max.bytes=65536 -X max.partition.fetch.bytes=1000 -X max.in.flight=9 -X max.poll.interval.ms=6000")
}

func TestBadPropertiesFiles(t *testing.T) {
	const jaas = "sasl.jaas.config=a.PlainLoginModule required "
	for text, want := range map[string]string{
		"sesion.timeout.ms=1":                          "c.properties:3: sesion.timeout.ms: librdkafka has no such property",
		"max.poll.records=many":                        "c.properties:3: max.poll.records: \"many\" is not",
		"client.id=${NOPE}":                            "c.properties:3: client.id: the variable NOPE is not set",
		"ssl.key.password=${file:/a:b}":                "config providers",
		"ssl.key.pem=x\nMIIhunter2AAAAAAAA==":          "c.properties:4: this line is not KEY=VALUE",
		jaas + `password="hunter2`:                     "c.properties:3: sasl.jaas.config: write it as",
		jaas + `password="a"hunter2";`:                 "write it as",
		jaas + `password="\uhunter2";`:                 "an escape is malformed",
		jaas + `tokenauth="true";`:                     "the option tokenauth",
		"sasl.jaas.config=a.Krb5LoginModule required;": "Krb5LoginModule is not supported",
		"sasl.login.callback.handler.class=our.Own":    "--sasl-token-file",
	} {
		refused(t, withProperties(t, text), want)
	}
}

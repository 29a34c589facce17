package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/certs"
)

func withSpring(t *testing.T, name, text string) string {
	return "--topic t --kafka-config " + write(t, name, text)
}

func TestEverySpellingOfASpringFileReadsTheSame(t *testing.T) {
	const jaas = `org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="${PASSWORD}";`
	const nested = `server: {port: 8080, ssl: {key-store: 'classpath:web.p12'}}
info:
  version: @project.version@
x-login: &login
  sasl.mechanism: PLAIN
  client.id: weaker
spring:
  datasource.password: ${UNSET}
  kafka:
    bootstrap-servers:
      - a:9092
      - b:9092
    security:
      protocol: SASL_SSL
    consumer:
      group-id: payouts
      auto-offset-reset: earliest
      fetch-max-wait: PT2S
      fetch-min-size: 1KB
      client-id: app
    properties:
      <<: *login
      "[sasl.jaas.config]": >
        org.apache.kafka.common.security.plain.PlainLoginModule required
          username="ann"
          password="${PASSWORD}";
`
	for name, text := range map[string]string{
		"application.yml":  nested,
		"without-a-suffix": strings.ReplaceAll("\uFEFF"+nested, "\n", "\r\n"),
		"application.properties": `server.port=8080
debug=true
management.endpoints.web.exposure.include=*
logging.level.org.apache.kafka.common.security=DEBUG
app.map[a\ b]
spring.kafka.bootstrap-servers=a:9092,b:9092
spring.kafka.client-id=app
spring.kafka.consumer.group-id=payouts
spring.kafka.consumer.auto-offset-reset=earliest
spring.kafka.consumer.fetch-max-wait=2s
spring.kafka.consumer.fetch-min-size=1024
spring.kafka.properties.security.protocol=SASL_SSL
spring.kafka.properties.sasl.mechanism=PLAIN
spring.kafka.properties.sasl.jaas.config=` + jaas,
		"relaxed.properties": `spring.application.name=payouts
kafka.protocol=${PROTOCOL:${OTHER:SASL_SSL}}
spring.kafka.bootstrapServers=${UNSET}
spring.kafka.consumer.bootstrap_servers[0]=a\:9092
spring.kafka.consumer.bootstrap_servers[1]=${BROKER:b:9092}
SPRING_KAFKA_CLIENTID=app
spring.kafka.consumer.groupId : ${spring.application.name}
spring.kafka.consumer.AUTO_OFFSET_RESET earliest
spring.kafka.consumer.properties[fetch.max.wait.ms]=2000
spring.kafka.consumer.properties.[fetch.min.bytes]=1024
spring.kafka.properties.security.protocol=PLAINTEXT
spring.kafka.consumer.security.protocol=${kafka.protocol}
sasl.mechanism=PLAIN
spring.kafka.jaas.enabled=true
spring.kafka.jaas.login-module=org.apache.kafka.common.security.plain.PlainLoginModule
spring.kafka.jaas.options.username=ann
spring.kafka.jaas.options.password=${PASSWORD}`,
		"binder.yaml": `spring.cloud.stream.kafka.binder:
  brokers: a:9092,b:9092
  configuration: {security.protocol: SASL_SSL, sasl.mechanism: PLAIN, sasl.jaas.config: '` + jaas + `'}
  consumerProperties: {client.id: app, group.id: payouts, auto.offset.reset: earliest, fetch.max.wait.ms: 2000, fetch.min.bytes: 1024}`,
	} {
		t.Run(name, func(t *testing.T) {
			cfg := load(t, withSpring(t, name, text), "PASSWORD=a${b} #c")
			sub := cfg.Subscriptions[0]
			same(t, []any{sub.Kafka.Properties["bootstrap.servers"], sub.Group, sub.Start.Kind}, []any{"a:9092,b:9092", "payouts", StartEarliest})
			same(t, properties(t, cfg), map[string]string{
				"security.protocol": "sasl_ssl", "sasl.mechanism": "PLAIN", "sasl.username": "ann", "sasl.password": "a${b} #c",
				"client.id": "app", "fetch.wait.max.ms": "2000", "fetch.min.bytes": "1024",
			})
			wantWarnings(t, cfg)
		})
	}
}

func TestSpringsVariablesBeatItsFile(t *testing.T) {
	cfg := load(t, withSpring(t, "a.properties", "spring.kafka.bootstrap-servers=a\nspring.kafka.consumer.group-id=a\nspring.kafka.client-id=${pod.name:a}"),
		"SPRING_KAFKA_BOOTSTRAP_SERVERS=b:1", "SPRING_KAFKA_CONSUMER_GROUPID=b", "SPRING_KAFKA_PROPERTIES_SECURITY_PROTOCOL=SSL", "POD_NAME=b")
	same(t, cfg.Subscriptions[0].Group, "b")
	same(t, cfg.Subscriptions[0].Kafka.Properties, map[string]string{"bootstrap.servers": "b:1", "security.protocol": "ssl", "client.id": "b"})
}

func TestSpringProfiles(t *testing.T) {
	const documents = `spring.kafka.client-id: common
spring.profiles.group.live: [prod, eu]
---
spring.config.activate.on-profile: prod
spring.kafka: {client-id: prod, security.protocol: SSL}
---
spring.config.activate.on-profile: prod & !(us | asia) & eu
spring.kafka.client-id: prod-eu
---
spring.profiles: dev, test
spring.kafka.client-id: dev
`
	common := write(t, "application.yml", documents)
	staging := filepath.Join(filepath.Dir(common), "application-staging.properties")
	must(t, os.WriteFile(staging, []byte("spring.kafka.client-id=staging\n#---\nspring.config.activate.on-profile=eu\nspring.kafka.client-id=staging-eu"), 0o600))
	for profiles, want := range map[string]string{
		"default": "common", "prod": "prod", "live": "prod-eu", "live,us": "prod", "test": "dev", "staging,prod": "staging", "eu, staging": "staging-eu",
	} {
		cfg := load(t, minimal+"--kafka-config "+common, "SPRING_PROFILES_ACTIVE="+profiles)
		same(t, []string{profiles, properties(t, cfg)["client.id"]}, []string{profiles, want})
	}
	same(t, properties(t, load(t, minimal+"--kafka-config "+staging, "SPRING_PROFILES_ACTIVE=prod")), map[string]string{"client.id": "staging", "security.protocol": "ssl"})
	same(t, properties(t, load(t, minimal+withSpring(t, "a.yml", "spring.profiles.active: ${P:prod}\n"+documents)))["client.id"], "prod")

	refused(t, minimal+"--kafka-config "+common, `application.yml:5: spring.kafka.security.protocol: this security setting is not applied: it applies only to "prod"`)
	wantWarnings(t, load(t, minimal+"--kafka-config "+common, "SPRING_PROFILES_ACTIVE=prdo"), "application.yml:5: spring.kafka.security.protocol: has no effect", "leaves out "+staging)
}

func TestSpringsFormsOfTLSMaterialReadTheSame(t *testing.T) {
	ca := certs.NewCA(t)
	client := ca.Issue("client")
	files := strings.NewReplacer("TRUST", write(t, "t.p12", ca.TrustStore("t")), "KEYS", write(t, "k.p12", client.KeyStore("k")),
		"CRT", write(t, "crt", client.CertPEM), "PRIVATE", write(t, "key", client.KeyPEM))
	for _, text := range []string{
		"spring.kafka.ssl: {trust-store-location: 'file:TRUST', trustStorePassword: t, keystore-location: 'file://KEYS', key-store-password: k}",
		"spring.kafka.consumer.ssl.bundle: b\nspring.ssl.bundle.jks.b: {truststore: {location: TRUST, password: t}, keystore: {location: 'file:KEYS', password: k}}",
		"spring.kafka.ssl.bundle: b\nspring.ssl.bundle.pem.b: {truststore.certificate: '${CA}', keystore: {certificate: 'file:CRT', private-key: PRIVATE}}",
	} {
		cfg := load(t, minimal+withSpring(t, "a.yaml", "spring.kafka.security.protocol: SSL\n"+files.Replace(text)), "CA="+ca.CertPEM)
		same(t, properties(t, cfg), map[string]string{
			"security.protocol": "ssl", "ssl.ca.pem": ca.CertPEM, "ssl.certificate.pem": client.CertPEM, "ssl.key.pem": client.KeyPEM,
		})
		wantWarnings(t, cfg)
	}
}

func TestNoSecuritySettingOfASpringFileIsLeftOutSilently(t *testing.T) {
	for _, key := range []string{
		"spring.kafka.security.protocl", "spring.kafka.producer.security.protocol", "spring.kafka.sasl.jaas.config",
		"spring.kafka.jaas.options.password", "app.kafka.truststore", "app.security-protocol", "spring.cloud.stream.kafka.binder.jaas.options.password",
	} {
		args := minimal + withSpring(t, "a.properties", "spring.kafka.client-id=a\n"+key+"=hunter2")
		want := "a.properties:2: " + key + ": this security setting is not applied"
		refused(t, args, want)
		wantWarnings(t, load(t, args+" -X security.protocol=plaintext"), want)
	}
}

func TestWhatASpringFileSaysInVainIsNamed(t *testing.T) {
	cfg := load(t, withSpring(t, "a.properties", `spring.kafka.bootstrap-servers=b
spring.kafka.consumer.group-id=spring
group.id=plain
spring.kafka.consumer.max-pol-records=1
spring.kafka.listener.concurrency=3
spring.kafka.consumer.client-id=app-${random.uuid}
spring.kafka.consumer.properties.spring.json.trusted.packages=${UNSET}
spring.config.import=optional:configtree:/run/secrets/`))
	same(t, cfg.Subscriptions[0].Group, "plain")
	wantWarnings(t, cfg, "a.properties:3 sets it under Kafka's own name", "the nearest is spring.kafka.consumer.max-poll-records", "--ordering",
		"a random value", "trusted.packages: has no effect", "spring.config.import: is not followed")
}

func TestBadSpringFiles(t *testing.T) {
	const kafka = "spring:\n  kafka:\n    "
	for text, want := range map[string]string{
		kafka + "security.protocol: ${kafka.protocol}":                                  "a.yml:3: spring.kafka.security.protocol: nothing sets ${kafka.protocol}; set the variable KAFKA_PROTOCOL",
		kafka + "client-id: ${a}\na: ${b}\nb: ${a}${a}":                                 "without end",
		kafka + "consumer.group-id: g-${random.int}":                                    "a random value",
		kafka + "consumer.fetch-max-wait: soon":                                         `"soon" is not a duration`,
		kafka + "ssl.key-password: '{cipher}hunter2'":                                   "encrypted",
		kafka + "ssl.key-password: !hunter2":                                            "put it in quotes",
		kafka + "client-id: @project.name@":                                             "the build fills this value in",
		kafka + "ssl.bundle: b":                                                         `no bundle "b"`,
		kafka + "jaas.enabled: true":                                                    "Krb5LoginModule is not supported",
		kafka + "security.protocol: SSL\n    ssl.trust-store-location: classpath:a.jks": "is inside the Java app",
		kafka + "\u00a0client-id: a":                                                    "a.yml:3: this line has a no-break space",
		kafka + "client-id: caf\xe9":                                                    "a.yml:3: this line has a byte that is not UTF-8",
		"```yaml\n" + kafka + "client-id: a\n```":                                       "a.yml:1: this line is a Markdown code fence",
		"spring.profiles: a &\nspring.kafka.client-id: a":                               "write profiles with commas",
		"kafka:\n  security:\n    protocol: SSL":                                        "a.yml:3: kafka.security.protocol: this security setting is not applied",
		"kind: ConfigMap\ndata:\n  application.yml: |\n    spring:\n      kafka:":       "name the file that it holds",
	} {
		refused(t, minimal+withSpring(t, "a.yml", text), want)
	}
}

func TestAPasswordInASpringProfileRotates(t *testing.T) {
	common := write(t, "application.properties", "spring.profiles.active=p\nspring.kafka.properties.sasl.password=${secret}")
	profile := filepath.Join(filepath.Dir(common), "application-p.properties")
	must(t, os.WriteFile(profile, []byte("secret=old"), 0o600))
	cfg := load(t, minimal+plainLogin+"--kafka-config "+common)
	must(t, os.WriteFile(profile, []byte("secret=new"), 0o600))
	same(t, properties(t, cfg)["sasl.password"], "new")
}

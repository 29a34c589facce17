package kafkaconf

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// javaNames maps Java's properties to librdkafka's of the same meaning.
var javaNames = map[string]string{
	"fetch.max.wait.ms":              "fetch.wait.max.ms",
	"max.request.size":               "message.max.bytes",
	"send.buffer.bytes":              "socket.send.buffer.bytes",
	"receive.buffer.bytes":           "socket.receive.buffer.bytes",
	"ssl.truststore.certificates":    caPEM,
	"ssl.keystore.certificate.chain": certificatePEM,
	"ssl.keystore.key":               keyPEM,

	"sasl.oauthbearer.assertion.template.file": "sasl.oauthbearer.assertion.jwt.template.file",
}

// withoutEffect lists Java's properties that can be left out without changing
// which records arrive or who may read them.
var withoutEffect = []struct{ patterns, why string }{
	{
		"*.deserializer *.serializer *.deserializer.* specific.*.* auto.register.schemas " +
			"use.latest.version *.subject.name.strategy json.*.type spring.*",
		"records reach the app as bytes, or with --decode as JSON in their writer's schema",
	},
	{"interceptor.classes metric.reporters metrics.* auto.include.jmx.reporter", "Java classes are not run; use the sidecar's metrics and traces"},
	{
		"ssl.protocol ssl.enabled.protocols ssl.provider ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation security.providers",
		"TLS is OpenSSL's, which agrees on a version with the broker",
	},
	{
		"sasl.login.refresh.* sasl.login.retry.* sasl.login.*.timeout.ms sasl.oauthbearer.scope.claim.name sasl.oauthbearer.jwks.* " +
			"sasl.oauthbearer.expected.* sasl.oauthbearer.allow.unverified.* sasl.oauthbearer.jwt.validator.class " +
			"sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.header.urlencode sasl.kerberos.ticket.*",
		"librdkafka renews logins by itself, so remove it",
	},
	{"config.providers.*.param.*", "the sidecar reads whatever the file's own references name, so remove it"},
	{
		"default.api.timeout.ms socket.connection.setup.timeout.max.ms exclude.internal.topics internal.leave.group.on.close " +
			"internal.throw.on.* bootstrap.resolve.timeout.ms metadata.cluster.check.enable share.*.mode " +
			"buffer.memory buffer.memory.* max.block.ms metadata.max.idle.ms partitioner.* compression.*.level transaction.two.phase.*",
		"librdkafka has nothing like it, so remove it",
	},
}

func whyWithoutEffect(name string) string {
	for _, group := range withoutEffect {
		if matchesAny(group.patterns, name) {
			return group.why
		}
	}
	return ""
}

func isForRegistry(name string) bool {
	return strings.HasPrefix(name, "schema.registry.") || strings.HasPrefix(name, "basic.auth.") || strings.HasPrefix(name, "bearer.auth.")
}

func isStoreType(name string) bool {
	return name == "ssl.keystore.type" || name == "ssl.truststore.type"
}

// checkStoreType refuses the stores that are no file. A file's content decides how it is read.
func checkStoreType(kind string) error {
	if upper := strings.ToUpper(kind); upper == "PKCS11" || strings.HasPrefix(upper, "WINDOWS-") || strings.HasPrefix(upper, "KEYCHAIN") {
		return fmt.Errorf("a %s store is no file, and cannot be read; use PEM, PKCS#12 or JKS", kind)
	}
	return nil
}

func isProviderSetting(name string) bool {
	return name == "config.providers" || strings.HasPrefix(name, "config.providers.") && strings.HasSuffix(name, ".class")
}

func isHandlerClass(name string) bool {
	return strings.HasPrefix(name, "sasl.") && strings.HasSuffix(name, ".class") || name == "ssl.engine.factory.class"
}

func isJavaOnly(name string) bool {
	return name == jaasConfig || name == "max.poll.records" || strings.HasPrefix(name, "ssl.truststore.") ||
		javaNames[name] != "" || isStoreType(name) || isHandlerClass(name) || isForRegistry(name) ||
		isProviderSetting(name) || whyWithoutEffect(name) != ""
}

// commonNames are those that Java's clients share with librdkafka, as patterns.
const commonNames = `acks allow.auto.create.topics auto.* batch.size bootstrap.servers check.crcs client.* compression.type
	connections.max.idle.ms delivery.timeout.ms enable.auto.commit enable.idempotence enable.metrics.push fetch.m??.bytes
	group.id group.instance.id group.protocol group.remote.assignor heartbeat.* isolation.level linger.ms max.*.*
	metadata.max.age.ms metadata.recovery.* partition.assignment.strategy reconnect.* request.timeout.ms retries retry.*
	sasl.kerberos.* sasl.mechanism sasl.oauthbearer.* security.protocol session.timeout.ms socket.connection.*
	ssl.cipher.suites ssl.endpoint.* ssl.key.password ssl.keystore.* transaction*`

func isLibrdkafkaOnly(name string) bool { return !matchesAny(commonNames, name) }

func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}

func simpleName(class string) string { return class[strings.LastIndex(class, ".")+1:] }

// translateHandler knows the classes that do what librdkafka or the sidecar can.
func translateHandler(e Entry) ([]Entry, error) {
	switch simpleName(e.Value) {
	case "IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler":
		return []Entry{{Mechanism, mskMechanism, e.Origin}}, nil
	case "", "OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler", "ClientCredentialsJwtRetriever", "FileJwtRetriever",
		"DefaultJwtRetriever", "DefaultLogin", "DefaultSslEngineFactory", "OAuthBearerRefreshingLogin", "SaslClientCallbackHandler",
		"OAuthBearerSaslClientCallbackHandler", "OAuthBearerUnsecuredLoginCallbackHandler":
		return nil, nil
	case "JwtBearerJwtRetriever":
		return []Entry{{"sasl.oauthbearer.grant.type", "urn:ietf:params:oauth:grant-type:jwt-bearer", e.Origin}}, nil
	}
	if strings.HasPrefix(e.Name, "ssl.") {
		return nil, errors.New("a Java class cannot be run; name its certificates with ssl.truststore.location and ssl.keystore.location")
	}
	return nil, errors.New("a Java class cannot be run; write its token to a file and name that with --sasl-token-file")
}

const cooperativeSticky = "cooperative-sticky"

// translateAssignors returns the assignors that librdkafka can use together, and
// those it leaves out. Unlike Java it cannot mix eager and cooperative ones, so
// the first decides.
func translateAssignors(list string) (kept, dropped []string, err error) {
	known := map[string]string{
		"range": "range", "rangeassignor": "range", "roundrobin": "roundrobin", "roundrobinassignor": "roundrobin",
		cooperativeSticky: cooperativeSticky, "cooperativestickyassignor": cooperativeSticky,
	}
	for _, class := range strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t[]", r) }) {
		name := known[strings.ToLower(simpleName(class))]
		switch {
		case class == "class", slices.Contains(kept, name):
		case name == "", len(kept) > 0 && (name == cooperativeSticky) != (kept[0] == cooperativeSticky):
			dropped = append(dropped, class)
		default:
			kept = append(kept, name)
		}
	}
	if len(kept) == 0 {
		err = fmt.Errorf("librdkafka has no assignor %q; move the group to cooperative-sticky, range or roundrobin", list)
	}
	return kept, dropped, err
}

package config

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/registryconf"
	"github.com/kafkasidecar/kafka-sidecar/test/certs"
)

const (
	decoding    = minimal + "--decode value "
	overHTTPS   = decoding + "--schema-registry https://r "
	registryURL = "schema.registry.url=https://r\n"
)

func registryOf(t *testing.T, args string) SchemaRegistry {
	t.Helper()
	return load(t, args).Subscriptions[0].SchemaRegistry
}

func javaFile(t *testing.T, text string) string {
	return " --kafka-config " + write(t, "client.properties", text) + " "
}

func warns(t *testing.T, cfg *Config, want ...string) {
	t.Helper()
	all := strings.Join(cfg.Warnings, "\n")
	if len(cfg.Warnings) != len(want) || strings.Contains(all, "hunter2") {
		t.Errorf("want %d warnings, got:\n%s", len(want), all)
	}
	for _, part := range want {
		if !strings.Contains(all, part) {
			t.Errorf("want %q in:\n%s", part, all)
		}
	}
}

func TestDecodingSettings(t *testing.T) {
	sub := load(t, minimal+"--schema-registry HTTP://a:8081/,http://b/apis/ccompat/v6 --schema-registry http://a:8081",
		"SIDECAR_DECODE=Value, key", "SIDECAR_UNDECODABLE=pass").Subscriptions[0]
	same(t, []bool{sub.DecodeValue, sub.DecodeKey, sub.PassUndecodable}, []bool{true, true, true})
	same(t, sub.SchemaRegistry.URLs, []string{"http://a:8081", "http://b/apis/ccompat/v6"})

	file := write(t, "secret", "hunter2")
	for args, want := range map[string]string{
		minimal + "--decode both": `--decode: unknown value "both"`,
		decoding:                  "--decode: it needs a schema registry",
		decoding + "--schema-registry registry:8081":                                            "not an HTTP URL",
		decoding + "--schema-registry http://me:hunter2@r:99999":                                "port",
		decoding + "--schema-registry http://r?token=hunter2":                                   "base URL",
		decoding + "--schema-registry http://me:123/hunter2@r":                                  "base URL",
		decoding + "--schema-registry http://a:hunter2@r,http://b:hunter2@s":                    "different logins",
		overHTTPS + "--schema-registry-user me":                                                 "needs --schema-registry-password-file",
		overHTTPS + "--schema-registry-user me:hunter2":                                         "name alone",
		overHTTPS + "--schema-registry-password-file " + file:                                   "needs --schema-registry-user",
		overHTTPS + "--schema-registry-password-file hunter2":                                   "give the path",
		overHTTPS + "--schema-registry-user me --schema-registry-token-file " + file:            "keep one",
		decoding + "--schema-registry http://me:hunter2@r --schema-registry-token-file " + file: "take it out of the URL",
		overHTTPS + "--schema-registry-token-file " + write(t, "token", "a\nhunter2"):           "several lines",
		overHTTPS + "--schema-registry-token-file " + write(t, "token", "a hunter2"):            "one word",
		overHTTPS + "--schema-registry-token-file " + write(t, "token", "\n"):                   "empty",
		overHTTPS + "--schema-registry-cert-file " + file:                                       "needs --schema-registry-key-file",
		overHTTPS + "--schema-registry-key-file " + file:                                        "needs --schema-registry-cert-file",
		overHTTPS + "--schema-registry-ca-file " + file:                                         "--schema-registry-ca-file: it holds no certificate",
		decoding + "--schema-registry http://r --schema-registry-ca-file " + file:               "write https://",
	} {
		refused(t, args, want)
	}
	refused(t, minimal+"--config "+write(t, "s.yaml", "decode: value\nschema-registry: http://r\nschema-registry-user: me"), "s.yaml:3: schema-registry-user: it needs")
}

func TestARegistrySwitchesNothingOn(t *testing.T) {
	// The first release took any of these, with a warning.
	file := javaFile(t, "schema.registry.url=mock://test\nbasic.auth.credentials.source=com.example.Provider\n"+
		"schema.registry.ssl.truststore.location=/absent.jks\nbearer.auth.token=hunter2")
	cfg := load(t, minimal+file+"--schema-registry http://r --undecodable pass")
	same(t, cfg.Subscriptions, load(t, minimal).Subscriptions)
	warns(t, cfg, ":1: schema.registry.url: has no effect", ":2: ", ":3: ", ":4: ", "--schema-registry: has no effect", "--undecodable: has no effect")

	cfg = load(t, "--brokers b --topic t"+javaFile(t, registryURL)+"--config "+write(t, "s.yaml", `undecodable: pass
subscriptions:
  - {name: a, group: a, decode: [value]}
  - {name: b, group: b, schema-registry: "http://s"}`))
	same(t, cfg.Subscriptions[0].SchemaRegistry.URLs, []string{"https://r"})
	warns(t, cfg, "s.yaml:4: schema-registry: has no effect")
}

func TestASubscriptionsOwnFileKeepsItsRegistry(t *testing.T) {
	cfg := load(t, "--brokers b --topic t --config "+write(t, "s.yaml", fmt.Sprintf(`decode: value
schema-registry: https://shared
schema-registry-token-file: %s
subscriptions:
  - {name: a, group: a, kafka-config: %s}
  - {name: b, group: b, kafka-config: %s}`, write(t, "token", "t"), write(t, "a", registryURL), write(t, "b", "client.id=b"))))
	own, shared := cfg.Subscriptions[0].SchemaRegistry, cfg.Subscriptions[1].SchemaRegistry
	same(t, append(own.URLs, shared.URLs...), []string{"https://r", "https://shared"})
	same(t, []bool{own.TokenFile != "", shared.TokenFile != ""}, []bool{false, true})
}

func TestRegistryLogins(t *testing.T) {
	type login = registryconf.Login
	file := write(t, "secret", "\uFEFFs3cret\r\n")
	const (
		plain = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=a.PlainLoginModule required username=\"k\" password=\"v\";\n"
		oidc  = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=https://idp/token\n" +
			"sasl.jaas.config=a.OAuthBearerLoginModule required clientId='c' clientSecret='s' scope='kafka' extension_identityPoolId='pool-1';\n"
	)
	for _, c := range []struct {
		flags, file string
		want        login
	}{
		{"", registryURL, login{}},
		{"", registryURL + "basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=key\\:a:b+/c", login{User: "key", Password: "a:b+/c"}},
		{"", registryURL + "schema.registry.basic.auth.user.info=a:b\nbasic.auth.user.info=c:d", login{User: "a", Password: "b"}},
		{"", "schema.registry.url=https://a:b%40c@r, https://s", login{User: "a", Password: "b@c"}},
		{"", registryURL + plain + "basic.auth.credentials.source=SASL_INHERIT", login{User: "k", Password: "v"}},
		{"", registryURL + plain, login{}},
		{"", registryURL + "bearer.auth.credentials.source=STATIC_TOKEN\nbearer.auth.token=t\nbearer.auth.logical.cluster=lsrc-1", login{Token: "t", Cluster: "lsrc-1"}},
		{"", registryURL + "bearer.auth.issuer.endpoint.url=file://" + file, login{Token: "s3cret"}},
		{
			"", registryURL + oidc + "bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT\nbearer.auth.scope=schemas",
			login{TokenURL: "https://idp/token", ClientID: "c", ClientSecret: "s", Scope: "schemas", IdentityPool: "pool-1"},
		},
		{"-X security.protocol=sasl_ssl --sasl-token-file " + file, registryURL + "bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT", login{Token: "s3cret"}},

		{"--schema-registry-user me --schema-registry-password-file " + file, registryURL + "bearer.auth.token=t", login{User: "me", Password: "s3cret"}},
		{
			"--schema-registry-token-file " + write(t, "token", "Bearer t\n"),
			registryURL + "bearer.auth.credentials.source=CUSTOM\nbearer.auth.identity.pool.id=pool-1", login{Token: "t", IdentityPool: "pool-1"},
		},
		{"--schema-registry https://me:pw@other", "basic.auth.user.info=a:b", login{User: "me", Password: "pw"}},
		{"--schema-registry https://other", "basic.auth.user.info=a:b", login{User: "a", Password: "b"}},
		// A login in a URL is for that URL alone.
		{"--schema-registry https://other", "schema.registry.url=https://a:b@r", login{}},
	} {
		cfg := load(t, decoding+javaFile(t, c.file)+c.flags)
		registry := cfg.Subscriptions[0].SchemaRegistry
		got, err := registry.ReadLogin()
		must(t, err)
		if got != c.want || strings.Contains(fmt.Sprint(registry.URLs), "@") || len(cfg.Warnings) > 0 {
			t.Errorf("%s with %q: got %+v at %v, and the warnings %q", c.flags, c.file, got, registry.URLs, cfg.Warnings)
		}
	}
}

func TestRegistryCertificates(t *testing.T) {
	ca, otherCA := certs.NewCA(t), certs.NewCA(t)
	own, other := ca.Issue("me"), ca.Issue("other")
	caFile, certFile, keyFile := write(t, "ca.pem", ca.CertPEM), write(t, "tls.crt", own.CertPEM), write(t, "tls.key", own.KeyPEM)
	continued := func(pem string) string { return strings.ReplaceAll(strings.TrimSpace(pem), "\n", " \\\n  ") }
	prefixed := func(lines ...string) string {
		return registryURL + "schema.registry.ssl." + strings.Join(lines, "\nschema.registry.ssl.")
	}
	for name, args := range map[string]string{
		"PKCS#12": javaFile(t, prefixed(
			"truststore.location="+write(t, "trust.p12", ca.TrustStore("a")), "truststore.password=a", "truststore.type=PKCS12",
			"keystore.location="+write(t, "keys.p12", own.KeyStore("b")), "keystore.password=b", "key.password=b")),
		"Java's PEM": javaFile(t, prefixed("truststore.certificates="+continued(ca.CertPEM),
			"keystore.type=PEM", "keystore.certificate.chain="+continued(own.CertPEM), "keystore.key="+continued(own.KeyPEM))),
		"Python's":              javaFile(t, prefixed("ca.location="+caFile, "certificate.location="+certFile, "key.location="+keyFile)),
		"Python's, in one file": javaFile(t, prefixed("ca.location="+caFile, "certificate.location="+write(t, "both.pem", own.KeyPEM+own.CertPEM))),
		"flags beat properties": javaFile(t, prefixed("ca.pem="+continued(otherCA.CertPEM), "keystore.location=/absent")) +
			"--schema-registry-ca-file " + caFile + " --schema-registry-cert-file " + certFile + " --schema-registry-key-file " + keyFile,
	} {
		got, err := registryOf(t, decoding+args).ReadTLS()
		if want := (registryconf.TLS{CA: ca.CertPEM, Certificate: own.CertPEM, Key: own.KeyPEM}); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}

	encrypted := write(t, "key", strings.ReplaceAll(own.KeyPEM, "PRIVATE KEY", "ENCRYPTED PRIVATE KEY"))
	for file, want := range map[string]string{
		prefixed("truststore.location=" + write(t, "trust.jks", "\xce\xce\xce\xce")):                  "keytool -importkeystore",
		prefixed("keystore.location="+write(t, "k", own.KeyStore("b")), "keystore.password=hunter2"):  ":2: schema.registry.ssl.keystore.location: the store's password is wrong",
		prefixed("certificate.location=" + certFile):                                                  "no private key",
		prefixed("key.location=" + keyFile):                                                           "no certificate",
		prefixed("certificate.location="+certFile, "key.location="+write(t, "k", other.KeyPEM)):       "does not match",
		prefixed("certificate.location="+certFile, "key.location="+encrypted, "key.password=hunter2"): "ssl.key.password does not decrypt",
		prefixed("certificate.location="+certFile, "keystore.location="+certFile):                     "keep one of them",
	} {
		refused(t, decoding+javaFile(t, file), want)
	}
}

func TestNoSecurityPropertyOfTheRegistryIsSilentlyLeftOut(t *testing.T) {
	for line, want := range map[string]string{
		"basic.auth.userinfo=a:hunter2":                             "the nearest is schema.registry.basic.auth.user.info",
		"basic.auth.user.info=hunter2":                              "USER:PASSWORD",
		"basic.auth.credentials.source=USER_INFO":                   "needs basic.auth.user.info",
		"basic.auth.credentials.source=SASL_INHERIT":                "no user and password to take over",
		"basic.auth.credentials.source=com.example.Provider":        "Java class",
		"bearer.auth.credentials.source=CUSTOM":                     "--schema-registry-token-file",
		"bearer.auth.credentials.source=STATIC_TOKEN":               "needs bearer.auth.token",
		"bearer.auth.client.secret=hunter2":                         "OAuth needs",
		"bearer.auth.custom.provider.class=com.example.Provider":    "cannot apply",
		"bearer.auth.token=hunter2\nbasic.auth.user.info=a:hunter2": "keep one of the two logins",
		"schema.registry.ssl.crl.location=/crl":                     "cannot apply",
		"schema.registry.enable.ssl.certificate.verification=false": "always checked",
		"schema.registry.url=me:hunter2@r":                          ":2: schema.registry.url: this is not an HTTP URL",
	} {
		refused(t, decoding+javaFile(t, registryURL+line), want)
	}
	warns(t, load(t, decoding+javaFile(t, "schema.registry.url=http://r\nschema.registry.ssl.ca.location=/absent\n"+
		"schema.registry.ssl.protocol=TLSv1.3\nschema.registry.request.timeout.ms=1\nvalue.deserializer=a.KafkaAvroDeserializer")),
		"starts with http://", "TLS 1.2 or 1.3", "its own cache", "value.deserializer")
}

func TestQuotesAndSpacesAroundARegistrysLoginAreNamed(t *testing.T) {
	refused(t, decoding+javaFile(t, `schema.registry.url="https://r"`), "remove them")
	warns(t, load(t, decoding+javaFile(t, registryURL+"basic.auth.user.info='me:hunter2'")), "begins with a quote")
	warns(t, load(t, overHTTPS+"--schema-registry-user me --schema-registry-password-file "+write(t, "password", "hunter2 \n")), "ends with a space")
}

func TestRegistryPropertiesFollowTheirFile(t *testing.T) {
	path := write(t, "client.properties", registryURL+"basic.auth.user.info=a:old")
	registry := registryOf(t, decoding+"--kafka-config "+path)
	must(t, os.WriteFile(path, []byte(registryURL+"basic.auth.user.info=a:new"), 0o600))
	login, err := registry.ReadLogin()
	must(t, err)
	same(t, login.Password, "new")
	must(t, os.WriteFile(path, []byte(registryURL), 0o600))
	if _, err := registry.ReadLogin(); err == nil {
		t.Error("a file that is cut short gives no login at all")
	}
}

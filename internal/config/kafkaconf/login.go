package kafkaconf

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

const (
	oauthBearer = "OAUTHBEARER"
	// mskMechanism is Java's name. To librdkafka it is OAUTHBEARER with a signed token.
	mskMechanism = "AWS_MSK_IAM"
)

// enumerations are the properties whose values the sidecar itself goes by.
var enumerations = map[string][]string{
	Protocol:          Protocols(),
	tokenMethod:       {"default", "oidc"},
	"group.protocol":  {"classic", "consumer"},
	"isolation.level": {"read_committed", "read_uncommitted"},
}

// Protocols lists the values of security.protocol.
func Protocols() []string { return []string{"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"} }

func normalizeMechanism(value string) (string, error) {
	return suggest.Choose(value, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", oauthBearer, mskMechanism, "GSSAPI"})
}

// resolveProtocol takes the protocol from SSL:// and its like. PLAINTEXT:// never
// weakens a protocol that was set.
func (b *builder) resolveProtocol(schemes []Entry) {
	for _, scheme := range schemes {
		if !b.has(Protocol) {
			b.Properties[Protocol], b.origins[Protocol] = scheme.Value, scheme.Origin
		} else if set := b.Properties[Protocol]; set != scheme.Value && scheme.Value != "plaintext" {
			b.addProblem(Protocol, "is %s, but %s has %s:// before a broker; make them agree", set, scheme.Origin, strings.ToUpper(scheme.Value))
		}
	}
	if b.MSKRegion != "" || b.Properties[Mechanism] == mskMechanism {
		b.setDefault(Protocol, "sasl_ssl")
	}
	if strings.HasSuffix(b.Properties[Protocol], "ssl") {
		return
	}
	for _, source := range tlsSources {
		if b.has(source.name) {
			b.addProblem(source.name, "is set, but the connection would not use TLS; set -X security.protocol=ssl or sasl_ssl")
		}
	}
}

func (b *builder) setDefault(name, value string) {
	b.Properties[name] = cmp.Or(b.Properties[name], value)
}

func (b *builder) resolveLogin(brokers []string) {
	if b.Properties[Mechanism] == mskMechanism {
		b.Properties[Mechanism] = oauthBearer
		b.MSKRegion = cmp.Or(b.MSKRegion, regionOf(brokers))
		if b.MSKRegion == "" {
			b.addProblem(Mechanism, "the brokers' names do not tell the AWS region; set --aws-msk-region")
			return
		}
	}
	sources := b.tokenSources()
	if len(sources) > 0 {
		b.setDefault(Mechanism, oauthBearer)
	}
	switch mechanism := b.Properties[Mechanism]; {
	case !strings.HasPrefix(b.Properties[Protocol], "sasl"):
		if b.has(Username) || b.has(Password) || len(sources) > 0 {
			b.addProblem(Protocol, "a login is set, but would not be used; set -X security.protocol=sasl_ssl or sasl_plaintext")
		}
	case mechanism == "":
		b.addProblem(Mechanism, "is missing; set it to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
	case mechanism == oauthBearer:
		b.resolveToken(sources)
	case len(sources) > 0:
		b.addProblem(Mechanism, "is %s, but %s needs OAUTHBEARER", mechanism, sources[0])
	case mechanism != "GSSAPI" && !b.has(Username):
		b.addProblem(Mechanism, "%s needs a user name; set -X sasl.username", mechanism)
	case mechanism != "GSSAPI" && !b.has(Password):
		b.addProblem(Mechanism, "%s needs a password; set --sasl-password-file", mechanism)
	}
}

func (b *builder) tokenSources() []string {
	var sources []string
	for name, given := range map[string]bool{
		"--sasl-token-file":           b.TokenFile != "",
		"--aws-msk-region":            b.MSKRegion != "",
		"OIDC":                        b.has(tokenEndpoint) || b.Properties[tokenMethod] == "oidc",
		"librdkafka's unsecured JWTs": strings.EqualFold(b.Properties[unsecuredJWT], "true"),
	} {
		if given {
			sources = append(sources, name)
		}
	}
	slices.Sort(sources)
	return sources
}

func (b *builder) resolveToken(sources []string) {
	switch {
	case len(sources) == 0:
		b.addProblem(Mechanism, "OAUTHBEARER needs tokens; set --sasl-token-file, --aws-msk-region or -X %s", tokenEndpoint)
	case len(sources) > 1:
		b.addProblem(Mechanism, "tokens would come from %s; keep one", strings.Join(sources, " and "))
	case sources[0] == "OIDC":
		b.Properties[tokenMethod] = "oidc"
	}
}

var mskHost = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`)

func regionOf(brokers []string) string {
	if m := mskHost.FindStringSubmatch(strings.Join(brokers, ",")); m != nil {
		return m[1]
	}
	return ""
}

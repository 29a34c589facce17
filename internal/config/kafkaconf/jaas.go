package kafkaconf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	jaasConfig   = "sasl.jaas.config"
	unsecuredJWT = "enable.sasl.oauthbearer.unsecure.jwt"
)

var (
	jaasModule = regexp.MustCompile(`^(?:[\w$]+\.)*(\w+LoginModule)[\s\p{Zs}]+(?i:required|requisite|sufficient|optional)`)
	jaasOption = regexp.MustCompile(`^[\s\p{Zs}]*([\w.-]+)[\s\p{Zs}]*=[\s\p{Zs}]*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s\p{Zs};"']+)`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
	// pastedQuote starts a value whose quotes a word processor has replaced.
	pastedQuote = regexp.MustCompile(`^[“”„‘’]`)
	// changesLogin matches the options that decide who logs in, or whom the login trusts.
	changesLogin = regexp.MustCompile(`^(tokenauth$|aws|ssl\.|oauth\.|unsecuredLogin)`)
	// harmless matches the exceptions to changesLogin.
	harmless = regexp.MustCompile(`(?i)(timeout\.seconds|\.retries|\.millis|\.metrics|\.claim|\.is\.jwt|expiry\.seconds|ssl\.protocol|StsRegion|SessionName|LifetimeSeconds)$`)

	errJAASSyntax = errors.New(`write it as MODULE required name="value" ...; with a quote inside a value as \\" and a backslash as \\\\`)
)

// jaasNames maps each login module's options to properties. One that maps to ""
// changes nothing.
var jaasNames = map[string]map[string]string{
	"PlainLoginModule": {"username": Username, "password": Password, "serviceName": ""},
	"ScramLoginModule": {"username": Username, "password": Password, "serviceName": ""},
	"OAuthBearerLoginModule": {
		"clientId": clientID, "clientSecret": clientSecret, "scope": "sasl.oauthbearer.scope",
		"ssl.truststore.location": tokenEndpointTrust.name, "ssl.truststore.password": passwordOf(tokenEndpointTrust.name), "ssl.truststore.type": "",
		// Strimzi's names.
		"oauth.ssl.truststore.location": tokenEndpointTrust.name, "oauth.ssl.truststore.password": passwordOf(tokenEndpointTrust.name),
		"oauth.ssl.truststore.type": "", "oauth.ssl.truststore.certificates": tokenEndpointTrust.certificates,
		"oauth.client.id": clientID, "oauth.client.secret": clientSecret, "oauth.scope": "sasl.oauthbearer.scope",
		"oauth.token.endpoint.uri": tokenEndpoint,
	},
	"IAMLoginModule": {"awsDebugCreds": "", "awsMaxRetries": "", "awsMaxBackOffTimeMs": ""},
}

// translateJAAS returns the properties that say what a JAAS entry says.
func (f *File) translateJAAS(e Entry, expand expander) (_ []Entry, err error) {
	// One variable may hold the whole entry.
	if strings.HasPrefix(e.Value, "${") {
		if e.Value, err = expand(e.Value); err != nil {
			return nil, err
		}
		e.Value, expand = strings.TrimSpace(e.Value), asWritten
	}
	head := jaasModule.FindStringSubmatch(e.Value)
	if head == nil {
		return nil, errJAASSyntax
	}
	module, rest := head[1], e.Value[len(head[0]):]
	if jaasNames[module] == nil {
		return nil, fmt.Errorf("%s is not supported; log in with PLAIN, SCRAM, OAUTHBEARER, AWS MSK IAM or a client certificate", module)
	}
	var options []Entry
	for m := jaasOption.FindStringSubmatch(rest); m != nil; m = jaasOption.FindStringSubmatch(rest) {
		rest = rest[len(m[0]):]
		if pastedQuote.MatchString(m[2]) {
			return nil, fmt.Errorf("the option %s has typographic quotes; type plain ones", m[1])
		}
		value, err := expand(unquote(m[2]))
		if err != nil {
			return nil, err
		}
		options = append(options, Entry{m[1], value, e.Origin})
	}
	if strings.Trim(rest, "; \t\n") != "" {
		return nil, errJAASSyntax
	}
	return f.renameOptions(e, module, options)
}

func (f *File) renameOptions(e Entry, module string, options []Entry) ([]Entry, error) {
	var entries []Entry
	var extensions []string
	for _, option := range options {
		name, known := jaasNames[module][option.Name]
		extension, isExtension := strings.CutPrefix(option.Name, "extension_")
		switch {
		case isExtension:
			extensions = append(extensions, extension+"="+option.Value)
		case option.Name == "unsecuredLoginStringClaim_sub":
			entries = append(entries, Entry{unsecuredJWT, "true", e.Origin}, Entry{"sasl.oauthbearer.config", "principal=" + option.Value, e.Origin})
		case !known && (!changesLogin.MatchString(option.Name) || harmless.MatchString(option.Name) || option.Name == "tokenauth" && option.Value == "false"):
			f.warn(e, fmt.Sprintf("the option %s has no effect: librdkafka has nothing like it", option.Name))
		case !known && module == "IAMLoginModule":
			return nil, fmt.Errorf("the option %s cannot be honoured; choose the AWS identity with AWS_PROFILE or the pod's role", option.Name)
		case !known:
			return nil, fmt.Errorf("the option %s of %s cannot be honoured; remove it, and see the sasl.* properties of librdkafka", option.Name, module)
		case name != "":
			entries = append(entries, Entry{name, option.Value, option.Origin})
		}
	}
	if len(extensions) > 0 {
		entries = append(entries, Entry{"sasl.oauthbearer.extensions", strings.Join(extensions, ","), options[0].Origin})
	}
	return entries, nil
}

func unquote(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape.ReplaceAllString(value[1:len(value)-1], "$1")
}

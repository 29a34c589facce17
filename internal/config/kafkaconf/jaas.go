package kafkaconf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

const jaasConfig = "sasl.jaas.config"

var (
	jaasModule = regexp.MustCompile(`^(?:[\w$]+\.)*(\w+LoginModule)\s+(?i:required|requisite|sufficient|optional)`)
	jaasOption = regexp.MustCompile(`^\s*([\w.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`)
	jaasEscape = regexp.MustCompile(`\\(.)`)

	errJAASSyntax = errors.New(`write it as MODULE required name="value" ...; with a quote inside a value as \\" and a backslash as \\\\`)
)

// jaasNames maps each login module's options to properties. One that maps to ""
// changes nothing.
var jaasNames = map[string]map[string]string{
	"PlainLoginModule": {"username": Username, "password": Password, "serviceName": ""},
	"ScramLoginModule": {"username": Username, "password": Password, "serviceName": ""},
	"OAuthBearerLoginModule": {
		"clientId": clientID, "clientSecret": clientSecret, "scope": "sasl.oauthbearer.scope",
		// Strimzi's names.
		"oauth.client.id": clientID, "oauth.client.secret": clientSecret, "oauth.scope": "sasl.oauthbearer.scope",
		"oauth.token.endpoint.uri": tokenEndpoint,
	},
	"IAMLoginModule": {"awsDebugCreds": "", "awsMaxRetries": "", "awsMaxBackOffTimeMs": ""},
}

// translateJAAS returns the properties that say what a JAAS entry says.
func translateJAAS(e Entry, lookup textfile.Lookup) ([]Entry, error) {
	head := jaasModule.FindStringSubmatch(e.Value)
	if head == nil {
		return nil, errJAASSyntax
	}
	module, rest := head[1], e.Value[len(head[0]):]
	names, ok := jaasNames[module]
	if !ok {
		return nil, fmt.Errorf("%s is not supported; log in with PLAIN, SCRAM, OAUTHBEARER, AWS MSK IAM or a client certificate", module)
	}
	var options []Entry
	for m := jaasOption.FindStringSubmatch(rest); m != nil; m = jaasOption.FindStringSubmatch(rest) {
		rest = rest[len(m[0]):]
		value, err := textfile.Expand(unquote(m[2]), lookup)
		if err != nil {
			return nil, err
		}
		options = append(options, Entry{m[1], value, e.Origin})
	}
	if strings.Trim(rest, "; \t") != "" {
		return nil, errJAASSyntax
	}
	return renameOptions(module, names, options)
}

func renameOptions(module string, names map[string]string, options []Entry) ([]Entry, error) {
	var entries []Entry
	var extensions []string
	for _, option := range options {
		name, known := names[option.Name]
		extension, isExtension := strings.CutPrefix(option.Name, "extension_")
		switch {
		case isExtension:
			extensions = append(extensions, extension+"="+option.Value)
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

package registryconf

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

const (
	// prefix may stand before every property's name.
	prefix      = "schema.registry."
	urlProperty = "url"
)

// Properties are a file's properties for the registry, by their names without
// "schema.registry.".
type Properties map[string]kafkaconf.Entry

// collect lets a name with the prefix beat the one without, as Java's client does.
func collect(entries []kafkaconf.Entry) Properties {
	p := Properties{}
	for _, e := range entries {
		name, prefixed := strings.CutPrefix(e.Name, prefix)
		if prefixed || !strings.HasPrefix(p[name].Name, prefix) {
			p[name] = e
		}
	}
	return p
}

// rereader returns what reads the file's properties again. One that has vanished
// is taken for a file that is being written.
func rereader(file *kafkaconf.File) func() (Properties, error) {
	first := collect(file.Registry)
	return func() (Properties, error) {
		now, err := file.Reread()
		if err != nil {
			return nil, err
		}
		fresh := collect(now.Registry)
		for _, name := range slices.Concat(loginProperties, tlsProperties) {
			if first.value(name) != "" && fresh.value(name) == "" {
				return nil, first.errorf(name, "the file no longer sets it")
			}
		}
		return fresh, nil
	}
}

// without leaves one property out of what read, which may be nil, returns.
func without(read func() (Properties, error), name string) func() (Properties, error) {
	if read == nil {
		return nil
	}
	return func() (Properties, error) {
		p, err := read()
		delete(p, name)
		return p, err
	}
}

func (p Properties) value(name string) string { return p[name].Value }

func (p Properties) errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", p[name].Origin, p[name].Name, fmt.Errorf(format, args...))
}

func (p Properties) urls() ([]string, *url.Userinfo, error) {
	texts := strings.FieldsFunc(p.value(urlProperty), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	urls, login, err := splitLogin(texts)
	if err != nil {
		return nil, nil, p.errorf(urlProperty, "%w", err)
	}
	return urls, login, nil
}

// checkNames refuses an unknown property that is about security, and warns of any
// other that is not used.
func (p Properties) checkNames() (warnings []string, err error) {
	used := slices.Concat([]string{urlProperty}, loginProperties, tlsProperties)
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(p)) {
		family, _, _ := strings.Cut(name, ".")
		switch why := whyUnused(name); {
		case slices.Contains(used, name), name == "ssl.keystore.type", name == "ssl.truststore.type":
		case why != "":
			warnings = append(warnings, p.errorf(name, "has no effect: %s", why).Error())
		case slices.Contains([]string{"basic", "bearer", "ssl", "sasl"}, family):
			problems = append(problems, p.errorf(name, "the sidecar cannot apply this to the registry%s", suggest.Hint(prefix+"%s", suggest.Nearest(name, used))))
		default:
			warnings = append(warnings, p.errorf(name, "has no effect: the sidecar has its own cache, time-outs and retries for the registry").Error())
		}
	}
	return warnings, errors.Join(problems...)
}

func whyUnused(name string) string {
	switch name {
	case "ssl.protocol", "ssl.enabled.protocols", "ssl.cipher.suites", "ssl.provider",
		"ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation":
		return "the sidecar agrees with the registry on TLS 1.2 or 1.3 and a safe cipher"
	case "bearer.auth.scope.claim.name", "bearer.auth.sub.claim.name", "bearer.auth.cache.expiry.buffer.seconds":
		return "the sidecar does not look into a token, and renews it by itself"
	case "proxy", "proxy.host", "proxy.port":
		return "name a proxy in the variable HTTPS_PROXY or HTTP_PROXY"
	}
	return ""
}
